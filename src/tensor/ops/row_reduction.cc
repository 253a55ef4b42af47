#include "tensor/ops/row_reduction.h"

#include <algorithm>
#include <limits>

#include "ir/build.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/ops/along_axis.h"
#include "tensor/ops/promotion.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

Tensor plainly_reduced(const ir::AxesOp& op, const Tensor& x, const Ints& axes, bool keepdims) {
  return lift([&](ir::Value v) { return ir::reduce(op, v, axes, keepdims); }, x);
}

Tensor as_statistic(const Tensor& x) { return copy_with_row_facts(x, {.spread = ir::Spread::statistic}); }

/// The value that never wins.
double worst_value(const ir::AxesOp& op, DType dtype) {
  const bool is_maximum = op == ir::reduce_max_op;
  if (is_floating(dtype)) return (is_maximum ? -1 : 1) * std::numeric_limits<double>::infinity();
  return is_maximum ? std::numeric_limits<std::int32_t>::min() : std::numeric_limits<std::int32_t>::max();
}

}  // namespace

RowReduction::RowReduction(const Tensor& x, Ints axes, bool keepdims)
    : x_(x), axes_(std::move(axes)), keepdims_(keepdims) {
  for (const ir::RowAxis& rows : row_facts(x).axes) {
    if (std::ranges::count(axes_, rows.axis) > 0) {
      reduced_.push_back(rows);
    } else {
      keeps_rows_ = true;
    }
  }
}

/// Booleans that broadcast to the operand.
Tensor RowReduction::real_elements(const std::vector<ir::RowAxis>& axes) const {
  const RowTracker& tracker = *Trace::current()->row_tracker;
  // A replica without real rows gives only padding, which must stay finite.
  const Tensor count = keeps_rows_ ? maximum(tracker.real_rows, 1) : tracker.real_rows;
  const std::int64_t capacity = tracker.analysis.capacity();
  Tensor real;
  for (const ir::RowAxis& rows : axes) {
    const std::int64_t size = x_.dim(rows.axis);
    const Shape parts{size / capacity / rows.inner, capacity, rows.inner};
    const Tensor flags = broadcast_to(expand_dims(arange(capacity) < count, 1), parts);
    const Tensor along = laid_along(flags, rows.axis, x_.rank());
    real = real.defined() ? logical_and(real, along) : along;
  }
  return real;
}

std::vector<ir::RowAxis> RowReduction::axes_not_padded_with(double neutral) const {
  std::vector<ir::RowAxis> axes = reduced_;
  std::erase_if(axes, [&](const ir::RowAxis& rows) { return rows.padding == neutral; });
  return axes;
}

Tensor RowReduction::reduced(const ir::AxesOp& op, const Tensor& x, double neutral) const {
  const Tensor real = real_elements(axes_not_padded_with(neutral));
  return plainly_reduced(op, real.defined() ? where(real, x, full({}, neutral, x.dtype())) : x, axes_,
                         keepdims_);
}

Tensor RowReduction::sum() const { return reduced(ir::reduce_sum_op, as_number(x_), 0); }

Tensor RowReduction::mean() const {
  const Tensor real = cast(real_elements(reduced_), float32);
  const std::int64_t copies = element_count(items_at(x_.shape(), axes_)) / real.size();
  Tensors sums{reduced(ir::reduce_sum_op, cast(x_, float32), 0),
               plainly_reduced(ir::reduce_sum_op, real, index_range(0, real.rank()), false) * copies};
  if (!keeps_rows_) sums = all_reduce(sums);
  const Tensor quotient = cast(sums[0] / sums[1], as_float(x_).dtype());
  return keeps_rows_ ? quotient : as_statistic(quotient);
}

Tensor RowReduction::extreme(const ir::AxesOp& op) const {
  const Tensor numbers = as_number(x_);
  const double worst = worst_value(op, numbers.dtype());
  Tensor here = reduced(op, numbers, worst);
  // Code that has masked the rows in this way also combines the replicas itself.
  const bool is_handled = axes_not_padded_with(worst).empty();
  if (keeps_rows_ || is_handled || replica_count() == 1) return here;
  return as_statistic(plainly_reduced(op, all_gather(expand_dims(here, 0)), {0}, false));
}

}  // namespace octavo
