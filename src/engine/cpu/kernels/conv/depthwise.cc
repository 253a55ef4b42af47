// All three passes sum products along links between positions, which are listed once, so that padding,
// strides and dilation cost nothing while it runs.

#include "engine/cpu/kernels/conv/depthwise.h"

#include <algorithm>
#include <map>
#include <memory>

#include "engine/cpu/kernels/conv/depthwise_rows.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu::conv {
namespace {

using Links = std::vector<std::vector<Link>>;  // for each position of the target

/// The target is the output or, if `to_input`, the input. `unit` has the floats between taps and between
/// positions.
Links links_along(const WindowAxis& axis, bool to_input, Link unit) {
  Links links(to_input ? axis.input : axis.output);
  for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
    for (std::int64_t output = 0; output < axis.output; ++output) {
      const std::int64_t input = axis.source(output, tap);
      if (axis.inside(input))
        links[to_input ? input : output].push_back(
            {tap * unit.tap, (to_input ? output : input) * unit.source});
    }
  }
  return links;
}

/// For `count` pixels of the target from `x` on, under which the source moves by `step`.
std::vector<Strand> strands_of(const WindowAxis& axis, bool to_input, std::int64_t x, int count,
                               std::int64_t step, std::int64_t channels) {
  std::map<std::int64_t, std::int64_t> taps;  // by the position that they meet at `x`
  for (std::int64_t tap = 0; tap < axis.taps; ++tap) {
    const std::int64_t behind = x - axis.source(0, tap);
    if (!to_input) taps[axis.source(x, tap)] = tap;
    if (to_input && behind % axis.stride == 0) taps[behind / axis.stride] = tap;
  }
  std::vector<Strand> strands;
  while (!taps.empty()) {
    const std::int64_t first = taps.begin()->first;
    Strand strand{.source = first * channels};
    for (; strand.count < Strand::most_taps && taps.contains(first + strand.count * step); ++strand.count)
      strand.taps[strand.count] = taps.extract(first + strand.count * step).mapped() * channels;
    for (int i = 0; i < count + strand.count - 1; ++i) {
      const std::int64_t position = first + i * step;
      if (position >= 0 && position < (to_input ? axis.output : axis.input)) strand.inside |= 1U << i;
    }
    if (strand.inside != 0) strands.push_back(strand);
  }
  return strands;
}

/// In the input gradient, pixels that are `stride` apart use the same taps.
RowWalk walk_along(const WindowAxis& axis, bool to_input, std::int64_t channels) {
  const std::int64_t length = to_input ? axis.input : axis.output;
  const std::int64_t period = to_input ? axis.stride : 1, source_step = to_input ? 1 : axis.stride;
  RowWalk walk{channels, period * channels, source_step * channels};
  for (std::int64_t phase = 0; phase < std::min(period, length); ++phase) {
    const std::int64_t pixels = divide_up(length - phase, period),
                       tiles = divide_up(pixels, PixelTile::most_pixels);
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      const std::int64_t first = tile * pixels / tiles, x = phase + first * period;
      const auto count = static_cast<int>((tile + 1) * pixels / tiles - first);
      walk.tiles.push_back(
          {x * channels, count, strands_of(axis, to_input, x, count, source_step, channels)});
    }
  }
  std::ranges::sort(walk.tiles, {}, &PixelTile::first);
  return walk;
}

struct Direction {
  Direction(const Convolution& c, bool to_input)
      : rows(links_along(c.geometry.height, to_input,
                         {c.geometry.width.taps * c.geometry.channels,
                          to_input ? c.output_row_floats() : c.input_row_floats()})),
        columns(walk_along(c.geometry.width, to_input, c.geometry.channels)) {}
  Links rows;
  RowWalk columns;
};

class DepthwiseConvolution {
 public:
  explicit DepthwiseConvolution(const Convolution& convolution)
      : c_(convolution),
        g_(convolution.geometry),
        to_output_(c_, false),
        to_input_(c_, true),
        chunks_(std::min(g_.batch, most_chunks)) {
    if (c_.for_kernel) sums_ = scratch_.reserve(c_.kernel_floats(), chunks_);
  }

  std::int64_t scratch_bytes() const { return scratch_.bytes(); }
  void run(const Call& call) const {
    if (c_.is_backward()) {
      run_backward(call);
    } else {
      run_forward(call);
    }
  }

 private:
  /// A chunk is a run of images with its own part of the kernel's gradient, whichever thread it gets.
  static constexpr std::int64_t most_chunks = 32;
  static constexpr std::int64_t floats_per_task = 1 << 15;

  void run_forward(const Call& call) const {
    const std::int64_t height = g_.height.output;
    parallel_ranges(threads_, g_.batch * height, floats_per_task / c_.output_row_floats(),
                    [&](std::int64_t i, std::int64_t end) {
                      for (; i < end; ++i) {
                        float* const row = call.out() + i * c_.output_row_floats();
                        correlate_row(to_output_.columns, to_output_.rows[i % height],
                                      c_.image(call, i / height), c_.kernel(call), c_.epilogue(call, row));
                      }
                    });
  }

  void run_backward(const Call& call) const {
    parallel_for(threads_, chunks_, [&](std::int64_t chunk, int) {
      if (c_.for_kernel) std::fill_n(sums_.in(call, chunk), c_.kernel_floats(), 0.0F);
      for (std::int64_t image = chunk * g_.batch / chunks_; image < (chunk + 1) * g_.batch / chunks_;
           ++image) {
        const float* const cotangent = call.in(0) + image * g_.height.output * c_.output_row_floats();
        for (std::int64_t y = 0; c_.for_kernel && y < g_.height.output; ++y)
          accumulate_taps(to_output_.columns, to_output_.rows[y], c_.image(call, image),
                          cotangent + y * c_.output_row_floats(), sums_.in(call, chunk));
        for (std::int64_t y = 0; c_.for_image && y < g_.height.input; ++y)
          correlate_row(to_input_.columns, to_input_.rows[y], cotangent, c_.kernel(call),
                        {c_.image_gradient(call, image) + y * c_.input_row_floats()});
      }
    });
    if (c_.for_kernel) sum_pieces(call, sums_, chunks_, c_.kernel_floats(), c_.kernel_gradient(call));
  }

  Convolution c_;
  Geometry g_;
  Direction to_output_, to_input_;
  std::int64_t chunks_;
  int threads_ = thread_count();
  ScratchPlan scratch_;
  ScratchPlan::Region sums_;
};

}  // namespace

Kernel depthwise_kernel(const Convolution& convolution) {
  const auto plan = std::make_shared<const DepthwiseConvolution>(convolution);
  return {.run = [plan](const Call& call) { plan->run(call); }, .scratch_bytes = plan->scratch_bytes()};
}

}  // namespace octavo::cpu::conv
