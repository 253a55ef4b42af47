#pragma once

// Telling what kind of image a file holds, from its first bytes.

#include <string_view>

namespace octavo {

bool starts_as_png(std::string_view start);
/// Whether it is a kind that `decode_image` reads. Eight bytes are enough.
bool starts_as_image(std::string_view start);

/// Throws a BadRecord that says what a file holds instead.
[[noreturn]] void refuse_other_format(std::string_view contents);

}  // namespace octavo
