#pragma once

// The decoders give uint8 (height, width, channels), with TensorFlow's values. `channels` is as in
// ImageOptions. They print nothing, and any number may run at once.

#include <cstdint>
#include <string_view>

#include "base/fail.h"
#include "base/text.h"
#include "octavo/tensor.h"

namespace octavo {

Tensor decode_png(std::string_view contents, std::int64_t channels);
Tensor decode_jpeg(std::string_view contents, std::int64_t channels);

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
