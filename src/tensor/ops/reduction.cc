#include <algorithm>

#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/ops/promotion.h"
#include "tensor/ops/row_reduction.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

Axes resolved(const Axes& axes, std::int64_t rank) {
  if (axes.empty()) return index_range(0, rank);
  Axes result;
  for (const std::int64_t axis : axes) result.push_back(resolve_axis(axis, rank));
  std::ranges::sort(result);
  return result;
}

Tensor reduce(const ir::AxesOp& op, const Tensor& x, const Axes& axes, bool keepdims) {
  if (const RowReduction rows(x, resolved(axes, x.rank()), keepdims); rows.covers_rows())
    return op == ir::reduce_sum_op ? rows.sum() : rows.extreme(op);
  return lift([&](ir::Value v) { return ir::reduce(op, v, resolved(axes, x.rank()), keepdims); },
              as_number(x));
}

Tensor along(const ir::AxesOp& op, const Tensor& x, std::int64_t axis) {
  return lift([&](ir::Value v) { return ir::apply(op, {v}, {.axes = resolved({axis}, x.rank())}); }, x);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(ir::reduce_sum_op, x, axes, keepdims);
}
Tensor max(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(ir::reduce_max_op, x, axes, keepdims);
}
Tensor min(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(ir::reduce_min_op, x, axes, keepdims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keepdims) {
  if (const RowReduction rows(x, resolved(axes, x.rank()), keepdims); rows.covers_rows()) return rows.mean();
  double count = 1;
  for (const std::int64_t axis : resolved(axes, x.rank())) count *= static_cast<double>(x.dim(axis));
  // The sum and the count soon pass float16's greatest number.
  if (x.dtype() == float16) return cast(sum(cast(x, float32), axes, keepdims) / count, float16);
  return sum(as_float(x), axes, keepdims) / count;
}

Tensor argmax(const Tensor& x, std::int64_t axis) { return along(ir::argmax_op, as_number(x), axis); }
Tensor softmax(const Tensor& x, std::int64_t axis) { return along(ir::softmax_op, as_float(x), axis); }
Tensor log_softmax(const Tensor& x, std::int64_t axis) {
  return along(ir::log_softmax_op, as_float(x), axis);
}

}  // namespace octavo
