// An average pool and its gradient are one loop: each pixel of the result is a weighted sum of a box of the
// operand's pixels. So every pixel is written once, and the result's rows are independent tasks.

#include "engine/cpu/kernels/conv/average_pool.h"

#include <algorithm>

#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/conv/average_pool.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

#ifndef OCTAVO_CPU_BOX_SUMS  // Highway includes this file once per instruction set
#define OCTAVO_CPU_BOX_SUMS
namespace octavo::cpu::conv {

/// The operand's positions that one position of the result sums along an axis, and the sum's factor.
struct BoxSide {
  std::int64_t first = 0, end = 0;
  float scale = 1;
};

struct BoxAxis {
  std::vector<BoxSide> sides;  // one for each position of the result
  std::vector<float> weights;  // one for each position of the operand
};

struct BoxSums {
  BoxAxis depth, height, width;
  std::int64_t channels = 0;

  std::int64_t line_floats() const { return std::ssize(width.weights) * channels; }
};

}  // namespace octavo::cpu::conv
#endif

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::conv::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

namespace {

/// Sums the operand's lines that lie in the boxes of one row, with no regard to where pixels begin.
void sum_lines(const BoxSums& sums, std::int64_t row, const float* operand, float* HWY_RESTRICT line) {
  const std::int64_t height = std::ssize(sums.height.sides), depth = std::ssize(sums.depth.sides);
  const BoxSide z = sums.depth.sides[row / height % depth], y = sums.height.sides[row % height];
  const std::int64_t floats = sums.line_floats(), plane = std::ssize(sums.height.weights) * floats;
  const float* const image = operand + row / (height * depth) * std::ssize(sums.depth.weights) * plane;
  std::fill_n(line, floats, 0.0F);
  for (std::int64_t i = z.first; i < z.end; ++i) {
    for (std::int64_t j = y.first; j < y.end; ++j) {
      const float weight = z.scale * y.scale * sums.depth.weights[i] * sums.height.weights[j];
      const float* const from = image + i * plane + j * floats;
      for (std::int64_t k = 0; k < floats; ++k) line[k] += weight * from[k];
    }
  }
}

/// Whole vectors are used for any number of channels: the next pixel overwrites the excess.
void sum_along_line(const BoxAxis& width, std::int64_t channels, const float* line, float* pixel) {
  const Floats d;
  const float* const weights = width.weights.data();
  const float* const end = pixel + std::ssize(width.sides) * channels;
  for (const BoxSide x : width.sides) {
    for (std::int64_t c = 0; c < channels; c += lanes) {
      auto total = hn::Zero(d);
      for (std::int64_t k = x.first; k < x.end; ++k)
        total = hn::MulAdd(hn::Set(d, weights[k]), hn::LoadU(d, line + k * channels + c), total);
      total = hn::Mul(total, hn::Set(d, x.scale));
      if (const std::int64_t room = end - (pixel + c); room >= lanes) {
        hn::StoreU(total, d, pixel + c);
      } else {
        float last[lanes];
        hn::StoreU(total, d, last);
        hn::SafeCopyN(room, d, last, pixel + c);
      }
    }
    pixel += channels;
  }
}

}  // namespace

/// `row` counts through the images, the depth and the height of the result. `line` has room for one line of
/// the operand and a vector more.
void sum_boxes_of_row(const BoxSums& sums, std::int64_t row, const float* operand, float* line,
                      float* result) {
  sum_lines(sums, row, operand, line);
  sum_along_line(sums.width, sums.channels, line,
                 result + row * std::ssize(sums.width.sides) * sums.channels);
}

}  // namespace octavo::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::conv {

HWY_EXPORT(sum_boxes_of_row);

namespace {

/// Each window averages the pixels in it.
BoxAxis pixels_of_windows(const WindowAxis& axis) {
  BoxAxis boxes{{}, std::vector<float>(axis.input, 1)};
  for (std::int64_t window = 0; window < axis.output; ++window) {
    const std::int64_t first = std::max<std::int64_t>(axis.source(window, 0), 0);
    const std::int64_t end = std::min(axis.source(window, axis.taps), axis.input);
    boxes.sides.push_back({first, end, 1 / static_cast<float>(end - first)});
  }
  return boxes;
}

/// Each pixel gets its share of the windows that it is in.
BoxAxis windows_of_pixels(const WindowAxis& axis) {
  const std::vector<BoxSide> windows = pixels_of_windows(axis).sides;
  BoxAxis boxes;
  for (const BoxSide& window : windows) boxes.weights.push_back(window.scale);
  BoxSide side;
  for (std::int64_t pixel = 0; pixel < axis.input; ++pixel) {
    while (side.first < axis.output && windows[side.first].end <= pixel) ++side.first;
    while (side.end < axis.output && windows[side.end].first <= pixel) ++side.end;
    boxes.sides.push_back(side);
  }
  return boxes;
}

Kernel make_box_sums(const Geometry& g, BoxAxis (*boxes_of)(const WindowAxis&)) {
  constexpr std::int64_t floats_per_piece = 1 << 15, widest_vector = 16;
  const BoxSums sums{boxes_of(g.depth), boxes_of(g.height), boxes_of(g.width), g.channels};
  const std::int64_t rows = g.batch * std::ssize(sums.depth.sides) * std::ssize(sums.height.sides);
  const std::int64_t grain = divide_up(floats_per_piece, g.width.input * g.channels + 1);
  const int threads = thread_count();
  ScratchPlan scratch;
  const ScratchPlan::Region lines = scratch.reserve(sums.line_floats() + widest_vector, threads);
  const auto run = [=](const Call& call) {
    parallel_for(threads, divide_up(rows, grain), [&](std::int64_t piece, int thread) {
      for (std::int64_t row = piece * grain; row < std::min(rows, (piece + 1) * grain); ++row)
        HWY_DYNAMIC_DISPATCH(sum_boxes_of_row)(sums, row, call.in(0), lines.in(call, thread), call.out());
    });
  };
  return {.run = run, .scratch_bytes = scratch.bytes()};
}

}  // namespace

Kernel make_average_pool(const ir::Node& node) {
  return make_box_sums(pool_geometry(node.inputs[0].shape(), *node.as(ir::average_pool_op)),
                       pixels_of_windows);
}

Kernel make_average_pool_gradient(const ir::Node& node) {
  const ir::PoolGradientAttributes& gradient = *node.as(ir::average_pool_gradient_op);
  return make_box_sums(pool_geometry(gradient.shape, gradient.pool), windows_of_pixels);
}

}  // namespace octavo::cpu::conv
#endif
