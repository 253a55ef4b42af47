#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "octavo/config.h"

namespace octavo {

inline constexpr std::int64_t most_json_bytes = 16 << 20;
inline constexpr int most_json_depth = 128;

/// Refuses text of this size before it is read.
void require_json_size(std::int64_t bytes);
/// It also takes Python's Infinity, -Infinity and NaN.
Config parse_json(std::string_view text);
/// On one line. A number that is not finite becomes null.
std::string to_json(const Config& config);
/// The same, but such a number is spelled as Python does.
std::string to_python_json(const Config& config);

}  // namespace octavo
