#pragma once

#include <string>

namespace octavo {

inline bool is_standard_input(const std::string& path) { return path == "-" || path == "/dev/stdin"; }

/// The path that the system can open. Readers take several passes, so standard input is first copied whole to
/// a scratch file.
std::string openable_path(const std::string& path);

}  // namespace octavo
