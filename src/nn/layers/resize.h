#pragma once

// Resizing inside a graph, with the numbers of Keras on JAX. It is made of gathers and sums, so it has a
// gradient, and it is as exact on a device whose matrix products round.

#include <cstdint>
#include <string>

#include "octavo/layers/preprocessing.h"

namespace octavo {

/// Refuses an unknown interpolation with the known ones, and cropping together with padding.
void require_valid(const ResizingOptions& options);

/// keras.ops.image.resize. The width's axis follows `height_axis`, which may count from the end. The dtype
/// stays, so integers are rounded and clipped.
Tensor resize_images(const Tensor& images, std::int64_t height_axis, std::int64_t height, std::int64_t width,
                     const ResizingOptions& options);

}  // namespace octavo
