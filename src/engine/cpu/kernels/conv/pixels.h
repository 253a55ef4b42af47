#pragma once

// Vector loops over the channels of pixels, on one thread.

#include <cstddef>

#include "engine/cpu/kernels/conv/geometry.h"

namespace octavo::cpu::conv {

/// The maximum of each window of one image and, unless `choices` is null, its first place.
void pool_image(const Geometry& pool, const float* image, float* pooled, std::byte* choices);
/// The gradient for one image.
void unpool_image(const Geometry& pool, const float* cotangent, const std::byte* choices, float* gradient);

/// Says of each pixel whether all its channels are zero.
void mark_zero_pixels(const float* values, std::int64_t pixels, std::int64_t channels, bool* blanks);

}  // namespace octavo::cpu::conv
