#include "tensor/ops/along_axis.h"

#include <bit>

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/ops/promotion.h"
#include "tensor/ops/scatter.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

Tensor window_positions(const Window& window, std::int64_t length) {
  const Tensor starts = arange(window.count_in(length)) * window.stride;
  return expand_dims(starts, 1) + arange(window.size) * window.dilation;
}

Tensor running_totals(const ir::AxesOp& op, const Tensor& x, std::int64_t axis) {
  return lift([&](ir::Value v) { return ir::apply(op, {v}, {.axes = {axis}}); }, as_number(x));
}

}  // namespace

Tensor laid_along(const Tensor& vector, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape.at(axis) = vector.size();
  return reshape(vector, shape);
}

Tensor move_axis(const Tensor& x, std::int64_t from, std::int64_t to) {
  Axes order = other_axes(x.rank(), {from});
  order.insert(order.begin() + resolve_axis(to, x.rank()), from);
  return transpose(x, order);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  Tensor flat = 0;
  for (std::int64_t i = 0; i < x.rank(); ++i)
    flat = flat * x.dim(i) + (i == axis ? indices : laid_along(arange(x.dim(i)), i, x.rank()));
  return take(reshape(x, {none}), flat);
}

Tensor argsort(const Tensor& x, std::int64_t axis) {
  const std::int64_t last = x.rank() - 1;
  const Tensor keys = move_axis(as_number(x), axis, last);
  return move_axis(lift([](ir::Value v) { return ir::apply(ir::argsort_op, {v}); }, keys), last, axis);
}

Tensor sort(const Tensor& x, std::int64_t axis) { return take_along_axis(x, argsort(x, axis), axis); }

/// A binary search, which settles one bit of the count at each step.
Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool counts_equal) {
  if (sorted.rank() != 1) refuse("the sorted values must be a vector, not {}", to_string(sorted.shape()));
  const auto precedes = [](const Tensor& a, const Tensor& b) {
    return logical_or(a < b, logical_and(equal(a, a), not_equal(b, b)));
  };
  Tensor count = zeros(values.shape(), int32);
  for (auto bit = std::bit_floor(static_cast<std::uint64_t>(sorted.size())); bit > 0; bit /= 2) {
    const Tensor more = count + bit, last = take(sorted, more - 1);
    const Tensor counts = counts_equal ? logical_not(precedes(values, last)) : precedes(last, values);
    count = where(logical_and(counts, more <= sorted.size()), more, count);
  }
  return count;
}

Tensor cumsum(const Tensor& x, std::int64_t axis) { return running_totals(ir::cumsum_op, x, axis); }
Tensor cumprod(const Tensor& x, std::int64_t axis) { return running_totals(ir::cumprod_op, x, axis); }

Tensors fft(const Tensors& parts, std::int64_t axis) {
  const std::int64_t last = parts[0].rank() - 1;
  return staged([&](Trace& trace) {
    Tensors z = parts;
    for (Tensor& part : z) part = move_axis(cast(part, float32), axis, last);
    if (z[0].size() > 0) z = trace.wrap(trace.graph().add(ir::fft_op, trace.values_of(z)));
    for (Tensor& part : z) part = move_axis(part, last, axis);
    return z;
  });
}

Tensors inverse_fft(const Tensors& parts, std::int64_t axis) {
  const Tensors exchanged = fft({parts[1], parts[0]}, axis);
  return {exchanged[1] / parts[0].dim(axis), exchanged[0] / parts[0].dim(axis)};
}

std::int64_t Window::count_in(std::int64_t length) const {
  if (size < 1 || stride < 1 || dilation < 1) refuse("a window's size, stride and dilation must be positive");
  if (span() > length) refuse("a window that spans {} does not fit in an axis of size {}", span(), length);
  return (length - span()) / stride + 1;
}

Tensor sliding_windows(const Tensor& x, std::int64_t axis, const Window& window) {
  return take(x, window_positions(window, x.dim(axis)), axis);
}

Tensor overlap_add(const Tensor& windows, std::int64_t axis, const Window& window, std::int64_t length) {
  const Tensor positions = reshape(window_positions(window, length), {none});
  const Tensor in_front = move_axis(move_axis(windows, axis, 0), axis + 1, 1);
  const Shape row = subvector(in_front.shape(), 2);
  const Tensor rows = reshape(in_front, joined(Shape{positions.size()}, row));
  return move_axis(add_rows(zeros(joined(Shape{length}, row), rows.dtype()), positions, rows), 0, axis);
}

}  // namespace octavo
