#include "engine/cpu/kernels/conv/patches.h"

#include <algorithm>
#include <memory>

#include "engine/cpu/kernels/matmul/product.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu::conv {
namespace {

class PatchConvolution {
 public:
  explicit PatchConvolution(const Convolution& convolution)
      : c_(convolution),
        g_(convolution.geometry),
        padded_row_((g_.width.low + g_.width.input + g_.width.high) * g_.channels),
        padded_floats_((g_.height.low + g_.height.input + g_.height.high) * padded_row_),
        depth_(g_.taps() * g_.channels),
        patch_step_(round_up(depth_, tile_shape().lanes)),
        chunks_(std::min(g_.batch, most_chunks)) {
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, chunks_));
    for (std::int64_t i = 0; i < depth_; ++i) {
      const std::int64_t tap = i / g_.channels;
      offsets_.push_back(tap / g_.width.taps * g_.height.dilation * padded_row_ +
                         tap % g_.width.taps * g_.width.dilation * g_.channels + i % g_.channels);
    }
    const std::int64_t row_floats = g_.width.output * (g_.filters + patch_step_);
    strip_rows_ =
        round_up(std::clamp<std::int64_t>(strip_floats / row_floats, 1, g_.height.output), c_.pool_height);
    if (c_.for_image) transposed_ = scratch_.reserve(g_.filters * patch_step_);
    if (c_.for_image) padded_gradient_ = scratch_.reserve(padded_floats_, threads_);
    if (c_.for_kernel) sums_ = scratch_.reserve(depth_ * g_.filters, chunks_);
    padded_ = scratch_.reserve(padded_floats_, threads_);
    patches_ = scratch_.reserve(strip_rows_ * g_.width.output * patch_step_, threads_);
    pixels_ = scratch_.reserve(strip_rows_ * c_.output_row_floats(), threads_);
    const std::int64_t longest = std::max({patch_step_, g_.filters, strip_rows_ * g_.width.output});
    products_ = scratch_.reserve(product_scratch_bytes(longest, longest) / 4, threads_);
  }

  std::int64_t scratch_bytes() const { return scratch_.bytes(); }

  void run(const Call& call) const {
    if (c_.for_image)
      pack_right(MatrixView{c_.kernel(call), g_.filters, true}, g_.filters, depth_, Arithmetic::fast,
                 transposed_.in(call), product_scratch(call, 0));
    parallel_for(threads_, chunks_, [&](std::int64_t chunk, int thread) {
      if (c_.for_kernel) std::fill_n(sums_.in(call, chunk), depth_ * g_.filters, 0.0F);
      for (std::int64_t image = chunk * g_.batch / chunks_; image < (chunk + 1) * g_.batch / chunks_;
           ++image) {
        if (c_.is_backward()) {
          run_backward(call, image, chunk, thread);
        } else {
          run_forward(call, image, thread);
        }
      }
    });
    if (c_.for_kernel) sum_pieces(call, sums_, chunks_, depth_ * g_.filters, c_.kernel_gradient(call));
  }

 private:
  /// A chunk is a run of images with its own part of the kernel's gradient, whichever thread it gets.
  static constexpr std::int64_t most_chunks = 64;
  static constexpr std::int64_t strip_floats = 6 << 10;  // for the first-level cache

  std::byte* product_scratch(const Call& call, int thread) const {
    return reinterpret_cast<std::byte*>(products_.in(call, thread));
  }

  std::int64_t padded_offset(std::int64_t row) const {
    return (row + g_.height.low) * padded_row_ + g_.width.low * g_.channels;
  }

  void pad(const float* image, float* padded) const {
    std::fill_n(padded, padded_floats_, 0.0F);
    for (std::int64_t y = 0; y < g_.height.input; ++y) {
      std::copy_n(image + y * c_.input_row_floats(), c_.input_row_floats(), padded + padded_offset(y));
    }
  }

  void crop(const float* padded, float* image) const {
    for (std::int64_t y = 0; y < g_.height.input; ++y) {
      std::copy_n(padded + padded_offset(y), c_.input_row_floats(), image + y * c_.input_row_floats());
    }
  }

  /// Calls `visit(element of the padded image, element of the patches)`.
  template <class Visit>
  void for_each_element(const OutputRows& rows, float* padded, float* patches, const Visit& visit) const {
    const std::int64_t width = g_.width.output, window_step = g_.width.stride * g_.channels,
                       step = patch_step_;
    for (std::int64_t y = rows.first; y < rows.first + rows.count; ++y, patches += width * step) {
      for (std::int64_t i = 0; i < depth_; ++i) {
        float* const row = padded + y * g_.height.stride * padded_row_ + offsets_[i];
#pragma GCC unroll 4
        for (std::int64_t x = 0; x < width; ++x) visit(row[x * window_step], patches[x * step + i]);
      }
    }
  }

  OutputRows strip(std::int64_t image, std::int64_t first) const {
    return {image, first, std::min(strip_rows_, g_.height.output - first)};
  }

  void run_forward(const Call& call, std::int64_t image, int thread) const {
    float *const padded = padded_.in(call, thread), *const patches = patches_.in(call, thread);
    float* const pixels = pixels_.in(call, thread);
    pad(c_.image(call, image), padded);
    for (std::int64_t first = 0; first < g_.height.output; first += strip_rows_) {
      const OutputRows rows = strip(image, first);
      for_each_element(rows, padded, patches, [](float value, float& copy) { copy = value; });
      multiply({.rows = rows.count * g_.width.output,
                .depth = depth_,
                .columns = g_.filters,
                .a = MatrixView{patches, patch_step_},
                .b = MatrixView{c_.kernel(call), g_.filters},
                .c = {pixels, g_.filters}},
               product_scratch(call, thread));
      write_output(c_, call, rows, pixels);
    }
  }

  void run_backward(const Call& call, std::int64_t image, std::int64_t chunk, int thread) const {
    float *const padded = padded_.in(call, thread), *const patches = patches_.in(call, thread);
    float* const gradient = padded_gradient_.in(call, thread);
    if (c_.for_kernel) pad(c_.image(call, image), padded);
    if (c_.for_image) std::fill_n(gradient, padded_floats_, 0.0F);
    for (std::int64_t first = 0; first < g_.height.output; first += strip_rows_) {
      const OutputRows rows = strip(image, first);
      const std::int64_t count = rows.count * g_.width.output;
      const float* const cotangent = cotangent_of(c_, call, rows, pixels_.in(call, thread));
      if (c_.for_kernel) {
        for_each_element(rows, padded, patches, [](float value, float& copy) { copy = value; });
        multiply(
            {.rows = depth_,
             .depth = count,
             .columns = g_.filters,
             .a = MatrixView{patches, patch_step_, true},
             .b = MatrixView{cotangent, g_.filters},
             .c = {.data = sums_.in(call, chunk), .stride = g_.filters, .accumulate = true},
             .upcoming = {cotangent + count * g_.filters, g_.filters, c_.pooled() ? 0 : count, g_.filters}},
            product_scratch(call, thread));
      }
      if (c_.for_image) {
        multiply({.rows = count,
                  .depth = g_.filters,
                  .columns = patch_step_,
                  .a = MatrixView{cotangent, g_.filters},
                  .c = {patches, patch_step_},
                  .packed_b = transposed_.in(call)});
        for_each_element(rows, gradient, patches, [](float& total, float share) { total += share; });
      }
    }
    if (c_.for_image) crop(gradient, c_.image_gradient(call, image));
  }

  Convolution c_;
  Geometry g_;
  std::int64_t padded_row_, padded_floats_, depth_, patch_step_, chunks_, strip_rows_ = 1;
  std::vector<std::int64_t> offsets_;  // of a patch's elements in the padded image
  int threads_ = thread_count();
  ScratchPlan scratch_;
  ScratchPlan::Region transposed_, padded_gradient_, sums_, padded_, patches_, pixels_, products_;
};

}  // namespace

Kernel patch_kernel(const Convolution& convolution) {
  const auto plan = std::make_shared<const PatchConvolution>(convolution);
  return {.run = [plan](const Call& call) { plan->run(call); }, .scratch_bytes = plan->scratch_bytes()};
}

}  // namespace octavo::cpu::conv
