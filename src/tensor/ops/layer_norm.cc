#include "tensor/ops/layer_norm.h"

#include <algorithm>

#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/ops/row_reduction.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

Tensor scaled_and_offset(Tensor x, const Tensor& scale, const Tensor& offset) {
  if (scale.defined()) x = x * scale;
  return offset.defined() ? x + offset : x;
}

/// The op takes the last axes, which may not hold the rows of a batch.
bool suits_layer_norm_op(const Tensor& x, Axes axes) {
  std::ranges::sort(axes);
  return x.size() > 0 && !axes.empty() && axes[0] > 0 && axes == index_range(axes[0], x.rank()) &&
         !RowReduction(x, axes, true).covers_rows();
}

}  // namespace

Tensor layer_norm(const Tensor& x, const LayerNorm& options) {
  const Axes& axes = options.axes;
  const Tensor wide = cast(x, float32);
  if (!suits_layer_norm_op(wide, axes)) {
    const Tensor centered = options.centers ? wide - mean(wide, axes, true) : wide;
    return scaled_and_offset(centered * rsqrt(mean(square(centered), axes, true) + options.epsilon),
                             options.scale, options.offset);
  }
  const std::int64_t first = x.rank() - std::ssize(axes);
  const Shape row = subvector(x.shape(), first);
  const std::int64_t width = element_count(row);
  const auto fits = [&](const Tensor& weight) {
    return !weight.defined() ||
           (weight.size() == width && weight.rank() >= std::ssize(row) && weight.rank() <= x.rank() &&
            subvector(weight.shape(), weight.rank() - std::ssize(row)) == row &&
            row_facts(weight).axes.empty());
  };
  const bool takes_weights = fits(options.scale) && fits(options.offset);
  const auto operand = [&](const Tensor& weight, double neutral) {
    return takes_weights && weight.defined() ? reshape(cast(weight, float32), {width})
                                             : full({width}, neutral);
  };
  const Tensor scale = operand(options.scale, 1), offset = operand(options.offset, 0);
  const Tensor y = lift(
      [&](ir::Value given, ir::Value factors, ir::Value terms) {
        const ir::Value rows = ir::reshape(given, joined(subvector(x.shape(), 0, first), Shape{width}));
        return ir::reshape(
            ir::apply(ir::layer_norm_op, {rows, factors, terms}, {options.epsilon, options.centers}),
            x.shape());
      },
      wide, scale, offset);
  return takes_weights ? y : scaled_and_offset(y, options.scale, options.offset);
}

}  // namespace octavo
