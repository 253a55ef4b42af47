#pragma once

#include <string>

#include "cli/grammar.h"

namespace octavo::cli {

/// For --help. CLI11's own layout differs between its releases, and does not wrap in all of them.
std::string help_text(const Grammar& command);
/// For --version.
std::string version_text();

}  // namespace octavo::cli
