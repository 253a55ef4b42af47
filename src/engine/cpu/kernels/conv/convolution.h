#pragma once

// What Octavo's own convolution algorithms share. They work over one or two spatial axes, on a few rows of
// one image at a time, so that the ops next to a convolution can run while those rows are in the cache.

#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/conv/geometry.h"
#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu::conv {

/// One run of a convolution, with its fused bias, ReLU and pool.
///
/// Forwards, the operands are (image, kernel, bias if any), and the results (output, choices if pooled).
/// Backwards, they are (cotangent, image if `for_kernel`, kernel if `for_image`, choices if pooled), and the
/// results are the gradients that are asked for, the image's first.
struct Convolution {
  Geometry geometry;
  bool for_image = false, for_kernel = false;
  /// The window, and the stride, of an unpadded max-pool of the output.
  std::int64_t pool_height = 1, pool_width = 1;
  bool bias = false, relu = false;  // forwards, and without a pool
  float ceiling = no_ceiling;
  Arithmetic arithmetic = Arithmetic::fast;
  bool prepared_kernel = false;  // forwards: it comes packed or transformed, as the method wants it

  bool is_backward() const { return for_image || for_kernel; }
  bool pooled() const { return pool_height * pool_width > 1; }
  std::int64_t input_row_floats() const { return geometry.width.input * geometry.channels; }
  std::int64_t output_row_floats() const { return geometry.width.output * geometry.filters; }
  std::int64_t kernel_floats() const {
    return geometry.taps() * geometry.channels / geometry.groups * geometry.filters;
  }

  const float* image(const Call& call, std::int64_t index) const {
    return call.in(is_backward() ? 1 : 0) + index * geometry.input_pixels() * geometry.channels;
  }
  const float* kernel(const Call& call) const { return call.in(for_kernel ? 2 : 1); }
  /// For a forward pass with no pool, with `output` as its first pixel.
  Epilogue epilogue(const Call& call, float* output) const {
    return {.data = output,
            .stride = geometry.filters,
            .bias = bias ? call.in(2) : nullptr,
            .relu = relu,
            .ceiling = ceiling};
  }
  float* image_gradient(const Call& call, std::int64_t index) const {
    return call.out(0) + index * geometry.input_pixels() * geometry.channels;
  }
  float* kernel_gradient(const Call& call) const {
    return for_kernel ? call.out(for_image ? 1 : 0) : nullptr;
  }
};

/// Consecutive rows of one image's output. The first is a multiple of the pool's height.
struct OutputRows {
  std::int64_t image, first, count;
};

/// Where some rows begin in the first result.
float* output_of(const Convolution& convolution, const Call& call, const OutputRows& rows);

/// Takes computed rows through the pool, or the bias and the activation, to the results.
void write_output(const Convolution& convolution, const Call& call, const OutputRows& rows,
                  const float* values);

/// The cotangent of some rows. Behind a pool, it is made in `buffer`.
const float* cotangent_of(const Convolution& convolution, const Call& call, const OutputRows& rows,
                          float* buffer);

/// Lays out a kernel's scratch memory.
class ScratchPlan {
 public:
  /// Equal pieces of floats, such as one for each thread.
  struct Region {
    std::int64_t offset = 0, step = 0;
    float* in(const Call& call, std::int64_t piece = 0) const {
      return reinterpret_cast<float*>(call.scratch) + offset + piece * step;
    }
  };

  Region reserve(std::int64_t floats, std::int64_t pieces = 1);
  std::int64_t bytes() const { return floats_ * std::int64_t{sizeof(float)}; }

 private:
  std::int64_t floats_ = 0;
};

/// Sums the first `pieces` pieces of a region, in order.
void sum_pieces(const Call& call, const ScratchPlan::Region& region, std::int64_t pieces, std::int64_t floats,
                float* total);

}  // namespace octavo::cpu::conv
