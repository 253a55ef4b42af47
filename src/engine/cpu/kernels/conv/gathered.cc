#include "engine/cpu/kernels/conv/gathered.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "engine/cpu/kernels/matmul/dense.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu::conv {
namespace {

/// A row for each window of each image, and a column for each channel of each tap.
class Patches final : public Gather {
 public:
  Patches(const Geometry& geometry, const float* images) : g_(geometry), images_(images) {}

  void read(const Block& block, float* to, std::int64_t stride) const override {
    const WindowAxis height = g_.height, width = g_.width;
    // The taps of a row of the window lie side by side, unless they are dilated.
    const std::int64_t joined_taps = width.dilation == 1 ? width.taps : 1, run = joined_taps * g_.channels;
    const std::int64_t row_floats = width.input * g_.channels, end = block.column + block.columns;
    for (std::int64_t column = block.column, count = 0; column < end; column += count) {
      const std::int64_t tap = column / run * joined_taps, skipped = column % run;
      const std::int64_t i = tap / width.taps, j = tap % width.taps, line = block.row / width.output;
      count = std::min(run - skipped, end - column);
      std::int64_t image = line / height.output, y = line % height.output, x = block.row % width.output;
      float* copy = to + (column - block.column);
      for (std::int64_t row = 0; row < block.rows; ++row, copy += stride) {
        const std::int64_t source = height.source(y, i), at = width.source(x, j) * g_.channels + skipped;
        const std::int64_t first = std::max<std::int64_t>(-at, 0);
        const std::int64_t last = height.inside(source) ? std::min(count, row_floats - at) : 0;
        if (first > 0 || last < count) std::fill_n(copy, count, 0.0F);
        if (first < last)
          std::copy_n(images_ + (image * height.input + source) * row_floats + at + first, last - first,
                      copy + first);
        if (++x < width.output) continue;
        x = 0;
        if (++y < height.output) continue;
        y = 0;
        ++image;
      }
    }
  }

 private:
  const Geometry& g_;
  const float* images_;
};

/// The input positions along one axis that leave one remainder by the stride. They all meet the same taps,
/// so their gradient is a convolution of the cotangent with those taps, reversed, and with no stride.
struct PhaseAxis {
  PhaseAxis(const WindowAxis& forward, std::int64_t remainder) {
    for (std::int64_t tap = forward.taps - 1; tap >= 0; --tap) {
      if ((forward.source(0, tap) - remainder) % forward.stride == 0) taps.push_back(tap);
    }
    window = {.input = forward.output,
              .output = divide_up(forward.input - remainder, forward.stride),
              .taps = std::ssize(taps),
              .dilation = forward.dilation / std::gcd(forward.dilation, forward.stride),
              .low = taps.empty() ? 0 : (forward.source(0, taps[0]) - remainder) / forward.stride};
  }

  std::vector<std::int64_t> taps;
  WindowAxis window;
};

/// The pixels of the image's gradient that have one remainder on each axis.
struct Phase {
  Geometry geometry;
  std::vector<std::int64_t> taps;
  std::vector<std::int32_t> pixels;  // empty if it has them all
  DenseMatmul matmul;
};

/// A row for each channel, and a column for each filter of each of a phase's taps.
class PhaseKernel final : public Gather {
 public:
  PhaseKernel(const Phase& phase, const float* kernel) : phase_(phase), kernel_(kernel) {}

  void read(const Block& block, float* to, std::int64_t stride) const override {
    const std::int64_t filters = phase_.geometry.channels, channels = phase_.geometry.filters;
    for (std::int64_t done = 0, count = 0; done < block.columns; done += count) {
      const std::int64_t tap = phase_.taps[(block.column + done) / filters],
                         filter = (block.column + done) % filters;
      count = std::min(filters - filter, block.columns - done);
      const float* const first = kernel_ + (tap * channels + block.row) * filters + filter;
      for (std::int64_t row = 0; row < block.rows; ++row)
        std::copy_n(first + row * filters, count, to + row * stride + done);
    }
  }

 private:
  const Phase& phase_;
  const float* kernel_;
};

std::optional<Phase> make_phase(const Convolution& c, std::int64_t first_y, std::int64_t first_x) {
  const Geometry& g = c.geometry;
  const PhaseAxis down(g.height, first_y), across(g.width, first_x);
  if (down.taps.empty() || across.taps.empty()) return std::nullopt;
  Convolution reverse{{g.batch, g.filters, g.channels, 1, {}, down.window, across.window}};
  reverse.arithmetic = c.arithmetic;
  Phase phase{reverse.geometry, {}, {}, DenseMatmul(forward_matmul(reverse))};
  for (const std::int64_t i : down.taps) {
    for (const std::int64_t j : across.taps) phase.taps.push_back(i * g.width.taps + j);
  }
  if (g.height.stride * g.width.stride == 1) return phase;
  for (std::int64_t image = 0; image < g.batch; ++image) {
    for (std::int64_t y = first_y; y < g.height.input; y += g.height.stride) {
      for (std::int64_t x = first_x; x < g.width.input; x += g.width.stride)
        phase.pixels.push_back(static_cast<std::int32_t>((image * g.height.input + y) * g.width.input + x));
    }
  }
  return phase;
}

Matmul kernel_gradient_matmul(const Convolution& c) {
  Matmul matmul = forward_matmul(c);
  std::swap(matmul.rows, matmul.depth);
  matmul.transpose_a = true;
  return matmul;
}

class GatheredConvolution {
 public:
  explicit GatheredConvolution(const Convolution& convolution)
      : c_(convolution),
        g_(c_.geometry),
        matmul_(c_.for_kernel ? kernel_gradient_matmul(c_) : forward_matmul(c_)) {
    for (std::int64_t y = 0; c_.for_image && y < std::min(g_.height.stride, g_.height.input); ++y) {
      for (std::int64_t x = 0; x < std::min(g_.width.stride, g_.width.input); ++x) {
        std::optional<Phase> phase = make_phase(c_, y, x);
        has_unread_pixels_ = has_unread_pixels_ || !phase;
        if (phase) phases_.push_back(std::move(*phase));
      }
    }
  }

  std::int64_t scratch_bytes() const {
    std::int64_t bytes = matmul_.scratch_bytes();
    for (const Phase& phase : phases_) bytes = std::max(bytes, phase.matmul.scratch_bytes());
    return bytes;
  }

  void run(const Call& call) const {
    if (!c_.is_backward()) {
      const Patches patches(g_, c_.image(call, 0));
      matmul_.run({patches, false}, MatrixView{c_.kernel(call), g_.filters}, c_.epilogue(call, call.out()),
                  call.scratch, c_.prepared_kernel ? c_.kernel(call) : nullptr);
    }
    if (c_.for_kernel) {
      const Patches patches(g_, c_.image(call, 0));
      matmul_.run({patches, true}, MatrixView{call.in(0), g_.filters}, {c_.kernel_gradient(call), g_.filters},
                  call.scratch);
    }
    if (c_.for_image) run_phases(call);
  }

 private:
  void run_phases(const Call& call) const {
    float* const gradient = c_.image_gradient(call, 0);
    if (has_unread_pixels_) {
      parallel_ranges(
          threads_, g_.batch * g_.input_pixels() * g_.channels, 1 << 16,
          [&](std::int64_t begin, std::int64_t end) { std::fill(gradient + begin, gradient + end, 0.0F); });
    }
    for (const Phase& phase : phases_) {
      const Patches patches(phase.geometry, call.in(0));
      const PhaseKernel kernel(phase, c_.kernel(call));
      const Epilogue to{.data = gradient,
                        .stride = g_.channels,
                        .places = phase.pixels.empty() ? nullptr : phase.pixels.data()};
      phase.matmul.run({patches, false}, {kernel, true}, to, call.scratch);
    }
  }

  Convolution c_;
  Geometry g_;
  DenseMatmul matmul_;
  std::vector<Phase> phases_;
  bool has_unread_pixels_ = false;
  int threads_ = thread_count();
};

}  // namespace

Matmul forward_matmul(const Convolution& c) {
  const Geometry& g = c.geometry;
  return {.rows = g.batch * g.output_pixels(),
          .depth = g.taps() * g.channels,
          .columns = g.filters,
          .arithmetic = c.arithmetic,
          .packed_b = c.prepared_kernel};
}

Kernel gathered_kernel(const Convolution& convolution) {
  const auto plan = std::make_shared<const GatheredConvolution>(convolution);
  return {.run = [plan](const Call& call) { plan->run(call); }, .scratch_bytes = plan->scratch_bytes()};
}

}  // namespace octavo::cpu::conv
