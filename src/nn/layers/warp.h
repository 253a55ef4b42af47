#pragma once

// Sampling images between their pixels, with the numbers of keras.ops.image.affine_transform on JAX.

#include "octavo/layers/augmentation.h"

namespace octavo {

/// Refuses an unknown fill mode or interpolation with the known ones.
void require_valid(const WarpOptions& options);

/// `images` is (batch, height, width, channels). Each pixel of the result is read from the row and column
/// given for it; those two broadcast to (batch, height, width).
Tensor sample_images(const Tensor& images, const Tensor& rows, const Tensor& columns,
                     const WarpOptions& options);

}  // namespace octavo
