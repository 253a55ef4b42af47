#pragma once

// The decoders give uint8 (height, width, channels), with TensorFlow's values. `channels` is as in
// ImageOptions. They print nothing, and any number may run at once.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/fail.h"
#include "base/text.h"
#include "octavo/tensor.h"

namespace octavo {

Tensor decode_png(std::string_view contents, std::int64_t channels);
Tensor decode_jpeg(std::string_view contents, std::int64_t channels);
Tensor decode_bmp(std::string_view contents, std::int64_t channels);
/// The first frame.
Tensor decode_gif(std::string_view contents, std::int64_t channels);

/// Without alpha, and with a pixel's bytes along the last axis: one of a palette index or a grey value, two
/// of a 16-bit grey value, or red, green and blue.
Tensor decode_png_samples(std::string_view contents);

/// Writes a colour as 1, 3 or 4 channels, and returns the place after it.
inline std::uint8_t* put_pixel(std::uint8_t* to, std::int64_t channels, std::array<std::uint8_t, 4> rgba) {
  const auto [red, green, blue, alpha] = rgba;
  if (channels == 1) {
    to[0] = (299 * red + 587 * green + 114 * blue + 500) / 1000;
    return to + 1;
  }
  to[0] = red;
  to[1] = green;
  to[2] = blue;
  if (channels == 4) to[3] = alpha;
  return to + channels;
}

inline constexpr std::int64_t most_image_pixels = std::int64_t{1} << 27, longest_image_side = 1'000'000;

inline bool is_within_pixel_limit(std::int64_t height, std::int64_t width) {
  return height <= longest_image_side && width <= longest_image_side && height * width <= most_image_pixels;
}

/// A header of a few bytes can claim any size, so this comes before the pixels get memory.
inline void require_within_pixel_limit(std::int64_t height, std::int64_t width) {
  if (is_within_pixel_limit(height, width)) return;
  refuse_record("the image is {} wide and {} high, past the limit of {} pixels, or {} a side; scale it down",
                width, height, with_commas(most_image_pixels), with_commas(longest_image_side));
}

}  // namespace octavo
