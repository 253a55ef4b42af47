#pragma once

#include <cstdint>

#include "octavo/tensor.h"

namespace octavo {

/// tf.image.resize's default: bilinear between pixel centres, without antialiasing. It takes uint8
/// (height, width, at most 4 channels) on the host and gives float32. Nothing is compiled, because every
/// file may have another shape.
Tensor stretch_image(const Tensor& image, std::int64_t height, std::int64_t width);

}  // namespace octavo
