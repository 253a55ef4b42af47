#pragma once

// Images whose pixels are the numbers of classes.

#include <string_view>

#include "octavo/tensor.h"

namespace octavo {

/// A pixel with a colour that is no grey has this added to its 0xRRGGBB.
inline constexpr std::int32_t mask_color_flag = 1 << 24;

/// int32 (height, width): a PNG's palette indices, or else the grey values in their stored range, or the
/// alpha of an image that has only one colour. With a `size`, each pixel is the nearest one, as for
/// tf.image.resize with "nearest".
Tensor decode_mask(std::string_view contents, const Shape& size = {});

}  // namespace octavo
