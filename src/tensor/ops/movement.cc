#include <algorithm>

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/host.h"
#include "tensor/ops/promotion.h"
#include "tensor/row_tracking.h"
#include "tensor/trace.h"

namespace octavo {

using ir::Value;

Tensor reshape(const Tensor& x, Shape shape) {
  const auto unknown = std::ranges::find(shape, none);
  if (unknown != shape.end()) {
    *unknown = 1;
    const std::int64_t rest = element_count(shape);
    *unknown = rest == 0 || x.size() % rest != 0 ? none : x.size() / rest;
    if (*unknown == none)
      refuse("reshape: {} does not divide into {}", to_string(x.shape()), to_string(shape));
  }
  if (Trace::current() == nullptr && is_host(x.device())) return host_reshape(x, shape);
  return lift([&](Value v) { return ir::reshape(v, shape); }, x);
}

Tensor expand_dims(const Tensor& x, std::int64_t axis) {
  Shape shape = x.shape();
  axis = resolve_axis(axis, x.rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  // A reshape alone would not tell the new axis from a batch of one row.
  return with_row_facts(reshape(x, shape), with_axis(row_facts(x), axis));
}

Tensor squeeze(const Tensor& x, std::int64_t axis) {
  if (x.dim(axis) != 1) refuse("squeeze: axis {} of {} does not have size 1", axis, to_string(x.shape()));
  Shape shape = x.shape();
  shape.erase(shape.begin() + resolve_axis(axis, x.rank()));
  return reshape(x, shape);
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  Axes permutation;
  for (const std::int64_t axis : axes) permutation.push_back(resolve_axis(axis, x.rank()));
  for (std::int64_t axis = x.rank() - 1; axes.empty() && axis >= 0; --axis) permutation.push_back(axis);
  return lift([&](Value v) { return ir::transpose(v, permutation); }, x);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return lift([&](Value v) { return ir::broadcast_to(v, shape); }, x);
}

Tensor flip(const Tensor& x, std::int64_t axis) {
  return lift(
      [&](Value v) { return ir::apply(ir::reverse_op, {v}, {.axes = {resolve_axis(axis, x.rank())}}); }, x);
}

Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  axis = resolve_axis(axis, x.rank());
  Ints starts(x.rank(), 0), stops = x.shape(), steps(x.rank(), 1);
  starts[axis] = start < 0 ? start + x.dim(axis) : start;
  stops[axis] = stop < 0 ? stop + x.dim(axis) : stop;
  steps[axis] = step;
  return lift([&](Value v) { return ir::slice(v, starts, stops, steps); }, x);
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after) {
  const ir::PadAttributes attributes{.low = before, .high = after, .step = Ints(x.rank(), 1)};
  return lift([&](Value v) { return ir::apply(ir::pad_op, {v}, attributes); }, x);
}

Tensor concatenate(const Tensors& parts, std::int64_t axis) {
  if (parts.empty()) refuse("concatenate needs at least one tensor");
  const DType dtype = common_dtype(parts);
  return staged([&](Trace& trace) {
    ir::Values values;
    for (const Tensor& part : parts) values.push_back(trace.value_of(cast(part, dtype)));
    return Tensors{trace.wrap(ir::concatenate(values, resolve_axis(axis, parts[0].rank())))};
  })[0];
}

Tensor stack(const Tensors& parts, std::int64_t axis) {
  Tensors expanded;
  for (const Tensor& part : parts) expanded.push_back(expand_dims(part, axis));
  return concatenate(expanded, axis);
}

Tensors split(const Tensor& x, std::int64_t parts, std::int64_t axis) {
  return staged([&](Trace& trace) {
    return trace.wrap(ir::split(trace.value_of(x), parts, resolve_axis(axis, x.rank())));
  });
}

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  axis = resolve_axis(axis, x.rank());
  const std::int64_t index_axes = indices.rank();
  return lift(
      [&](Value table, Value ids) {
        const Value rows_first = ir::transpose(table, joined(Axes{axis}, other_axes(x.rank(), {axis})));
        const Value rows = ir::apply(ir::gather_op, {rows_first, ir::convert(ids, int32)});
        return ir::transpose(rows,
                             joined(index_range(index_axes, index_axes + axis), index_range(0, index_axes),
                                    index_range(index_axes + axis, rows.rank())));
      },
      x, indices);
}

Tensor one_hot(const Tensor& indices, std::int64_t classes, DType dtype) {
  return lift(
      [&](Value ids) {
        const Shape shape = joined(ids.shape(), Shape{classes});
        const Value wanted = ir::broadcast(ir::convert(ids, int32), shape, index_range(0, ids.rank()));
        return ir::convert(equal(wanted, ir::iota(ids.graph(), {int32, shape}, ids.rank())), dtype);
      },
      indices);
}

}  // namespace octavo
