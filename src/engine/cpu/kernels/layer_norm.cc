// Each row is read from memory once. Its statistics and its result are made while it is in the first-level
// cache, and the gradient makes the statistics again.

#include <cmath>

#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/layer_norm.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/row_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE FloatVector mean_of(FloatVector sums, std::int64_t width) {
  return splat(sum_of_lanes(sums) / static_cast<float>(width));
}

HWY_INLINE FloatVector center_of(const float* x, std::int64_t width, const ir::LayerNormAttributes& options) {
  FloatVector sums = splat(0);
  if (!options.centers) return sums;
  along_row(width, [&](auto at) HWY_ATTR { sums = hn::Add(sums, at.load(x)); });
  return mean_of(sums, width);
}

HWY_INLINE FloatVector inverse_deviation(FloatVector squares, std::int64_t width,
                                         const ir::LayerNormAttributes& options) {
  return splat(
      1 / std::sqrt(sum_of_lanes(squares) / static_cast<float>(width) + static_cast<float>(options.epsilon)));
}

}  // namespace

void normalize_rows(const Call& call, std::int64_t begin, std::int64_t end, std::int64_t width,
                    const ir::LayerNormAttributes& options) {
  const float *const scale = call.in(1), *const offset = call.in(2);
  for (std::int64_t row = begin; row < end; ++row) {
    const float* const x = call.in(0) + row * width;
    float* const y = call.out() + row * width;
    const FloatVector center = center_of(x, width, options);
    FloatVector squares = splat(0);
    along_row(width, [&](auto at) HWY_ATTR {
      __builtin_prefetch(x + width + at.first);
      const FloatVector centered = at.within(hn::Sub(at.load(x), center));
      squares = hn::MulAdd(centered, centered, squares);
    });
    const FloatVector factor = inverse_deviation(squares, width, options);
    along_row(width, [&](auto at) HWY_ATTR {
      at.store(hn::MulAdd(hn::Mul(hn::Sub(at.load(x), center), factor), at.load(scale), at.load(offset)), y);
    });
  }
}

/// Adds to the cotangents of the scale and the offset.
void pull_back_rows(const Call& call, std::int64_t begin, std::int64_t end, std::int64_t width,
                    const ir::LayerNormAttributes& options, float* for_scale, float* for_offset) {
  const float* const scale = call.in(1);
  for (std::int64_t row = begin; row < end; ++row) {
    const float *const x = call.in(0) + row * width, *const g = call.in(2) + row * width;
    float* const for_x = call.out() + row * width;
    const FloatVector center = center_of(x, width, options);
    FloatVector squares = splat(0), sums = splat(0), products = splat(0);
    along_row(width, [&](auto at) HWY_ATTR {
      __builtin_prefetch(x + width + at.first);
      const FloatVector centered = at.within(hn::Sub(at.load(x), center));
      const FloatVector scaled = hn::Mul(at.load(g), at.load(scale));
      squares = hn::MulAdd(centered, centered, squares);
      sums = hn::Add(sums, scaled);
      products = hn::MulAdd(scaled, centered, products);
    });
    const FloatVector factor = inverse_deviation(squares, width, options);
    const FloatVector through_center = options.centers ? mean_of(sums, width) : splat(0);
    const FloatVector through_deviation = hn::Mul(mean_of(products, width), factor);
    along_row(width, [&](auto at) HWY_ATTR {
      __builtin_prefetch(g + width + at.first);
      const FloatVector normalized = hn::Mul(hn::Sub(at.load(x), center), factor), cotangent = at.load(g);
      at.store(hn::MulAdd(cotangent, normalized, at.load(for_scale)), for_scale);
      at.store(hn::Add(cotangent, at.load(for_offset)), for_offset);
      // Rounded as it was in the mean, so that equal cotangents cancel exactly. Optimizers would magnify a
      // rest.
      const FloatVector direct = hn::Sub(hn::Mul(cotangent, at.load(scale)), through_center);
      at.store(hn::Mul(hn::NegMulAdd(normalized, through_deviation, direct), factor), for_x);
    });
  }
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {
namespace {

HWY_EXPORT(normalize_rows);
HWY_EXPORT(pull_back_rows);

/// How the rows are shared among threads.
struct RowPieces {
  explicit RowPieces(const ir::Node& node)
      : width(node.inputs[0].dim(-1)), rows(node.inputs[0].type().size() / width) {
    constexpr std::int64_t least_floats = 1 << 15, most_per_thread = 8;
    grain = std::max(divide_up(least_floats, width), divide_up(rows, most_per_thread * threads));
  }
  std::int64_t count() const { return divide_up(rows, grain); }

  int threads = thread_count();
  std::int64_t width, rows, grain;
};

Kernel make_layer_norm(const ir::Node& node) {
  const auto run = [pieces = RowPieces(node), options = *node.as(ir::layer_norm_op)](const Call& call) {
    parallel_ranges(pieces.threads, pieces.rows, pieces.grain, [&](std::int64_t begin, std::int64_t end) {
      HWY_DYNAMIC_DISPATCH(normalize_rows)(call, begin, end, pieces.width, options);
    });
  };
  return {.run = run, .overwrites = {{0, 0}}};
}

Kernel make_layer_norm_gradient(const ir::Node& node) {
  const RowPieces pieces(node);
  conv::ScratchPlan scratch;
  const auto for_scale = scratch.reserve(pieces.width, pieces.count());
  const auto for_offset = scratch.reserve(pieces.width, pieces.count());
  const auto run = [=, options = *node.as(ir::layer_norm_gradient_op)](const Call& call) {
    parallel_ranges(pieces.threads, pieces.rows, pieces.grain, [&](std::int64_t begin, std::int64_t end) {
      float *const scales = for_scale.in(call, begin / pieces.grain), *const offsets = for_offset.in(
                                                                          call, begin / pieces.grain);
      std::fill_n(scales, pieces.width, 0.0F);
      std::fill_n(offsets, pieces.width, 0.0F);
      HWY_DYNAMIC_DISPATCH(pull_back_rows)(call, begin, end, pieces.width, options, scales, offsets);
    });
    conv::sum_pieces(call, for_scale, pieces.count(), pieces.width, call.out(1));
    conv::sum_pieces(call, for_offset, pieces.count(), pieces.width, call.out(2));
  };
  return {.run = run, .scratch_bytes = scratch.bytes(), .overwrites = {{2, 0}}};
}

}  // namespace

std::vector<KernelRecord> layer_norm_kernels() {
  return {{&ir::layer_norm_op, make_layer_norm}, {&ir::layer_norm_gradient_op, make_layer_norm_gradient}};
}

}  // namespace octavo::cpu
#endif
