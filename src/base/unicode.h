#pragma once

#include <string>
#include <string_view>

namespace octavo {

bool is_utf8(std::string_view text);
/// A byte that is not UTF-8 becomes U+FFFD.
std::u32string code_points(std::string_view text);

}  // namespace octavo
