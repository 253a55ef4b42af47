#pragma once

// Telling what kind of image a file holds, from its first bytes or from its name.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

enum class ImageFormat : std::uint8_t { png, jpeg, bmp, gif };

/// Nothing unless it is a kind that `decode_image` reads. Eighteen bytes are enough.
std::optional<ImageFormat> image_format(std::string_view start);
inline bool starts_as_image(std::string_view start) { return image_format(start).has_value(); }

/// Those that Keras takes from a folder, in lower case and with their dots.
const std::vector<std::string>& image_suffixes();
/// Whether the name ends in one of them, in any letter case.
bool has_image_suffix(std::string_view name);
/// The same, but formats that are not read count too.
bool names_any_image(std::string_view name);

/// Throws a BadRecord that says what a file holds instead.
[[noreturn]] void refuse_other_format(std::string_view contents);

}  // namespace octavo
