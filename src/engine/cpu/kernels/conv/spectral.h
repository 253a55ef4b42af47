#pragma once

// Convolution by Winograd's or Fourier's method, on both axes (see basis.h). A plane is one point of the
// transform. For each plane p, with a row for each tile, the three passes are matmuls:
//
//   forward:             Y[p] (tiles, filters)     = X[p] (tiles, channels) W[p] (channels, filters)
//   image's gradient:    dX[p] (tiles, channels)   = G[p] (tiles, filters) W[p]'
//   kernel's gradient:   dW[p] (channels, filters) = X[p]' G[p]
//
// The gradients use the forward pass's tiles, and share G, the transformed cotangent. Tiles of the output do
// not overlap. Tiles of the image overlap by taps - 1, so their gradients are summed there.

#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/kernels/conv/transform.h"

namespace octavo::cpu::conv {

/// How the work is cut. It does not depend on the thread count, so neither do the results.
struct Blocking {
  std::int64_t strips = 1;  ///< that are transformed before their matmuls run
  /// Runs of images, each for one thread. If there is only one, the threads share each block.
  std::int64_t chunks = 1;
  /// Whether a block has at most one strip of each image, as they overlap in the image's gradient.
  bool across_images = false;
};
Blocking choose_blocking(const Convolution& convolution, const Schemes& schemes);

/// Needs one group, no stride or dilation, less padding than taps, and strips that hold whole pool windows.
Kernel spectral_kernel(const Convolution& convolution, const Schemes& schemes);

/// The kernel's planes, for a convolution with `prepared_kernel`.
std::int64_t transformed_kernel_floats(const Geometry& geometry, const Schemes& schemes);
Kernel kernel_transform(const Geometry& geometry, const Schemes& schemes);

}  // namespace octavo::cpu::conv
