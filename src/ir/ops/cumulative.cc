// Running sums and products.

#include "ir/build.h"

namespace octavo::ir {
namespace {

Types cumulative_type(const Types& x, const AxesAttributes& along) {
  expect(along.axes.size() == 1, "one axis");
  expect_axes(along.axes, x[0].rank());
  expect(is_floating(x[0].dtype) || x[0].dtype == int32 || x[0].dtype == uint32, "floats or 32-bit integers");
  return x;
}

Values cumsum_gradient(const Backward& b, const AxesAttributes& along) {
  const Value backwards = apply(reverse_op, {b.cotangent()}, along);
  return {apply(reverse_op, {apply(cumsum_op, {backwards}, along)}, along)};
}

Value every_other(Value x, std::int64_t axis, std::int64_t start, std::int64_t stop) {
  Ints starts(x.rank(), 0), stops = x.shape(), steps(x.rank(), 1);
  starts[axis] = start;
  stops[axis] = stop;
  steps[axis] = 2;
  return slice(x, starts, stops, steps);
}

/// Puts the elements at every other position from `start` on, with zeros between them.
Value at_every_other(Value x, std::int64_t axis, std::int64_t start, std::int64_t length) {
  PadAttributes pad{.low = Ints(x.rank(), 0), .high = Ints(x.rank(), 0), .step = Ints(x.rank(), 1)};
  pad.low[axis] = start;
  pad.high[axis] = length - start - (2 * x.dim(axis) - 1);
  pad.step[axis] = 2;
  return apply(pad_op, {x}, pad);
}

/// The running products of neighbouring pairs are the results at odd positions, and one more factor gives the
/// others. Nothing is divided, so its gradient is right at zeros too.
Values decompose_cumprod(const Values& inputs, const AxesAttributes& along) {
  const Value x = inputs[0];
  const std::int64_t axis = along.axes[0], length = x.dim(axis);
  if (length < 2) return {x};
  const Value pairs = every_other(x, axis, 0, length - 1) * every_other(x, axis, 1, length);
  const Value odd = apply(cumprod_op, {pairs}, along);
  Value even = slice_axis(x, axis, 0, 1);
  if (length > 2) {
    const Value later = slice_axis(odd, axis, 0, (length - 1) / 2) * every_other(x, axis, 2, length);
    even = concatenate({even, later}, axis);
  }
  return {at_every_other(even, axis, 0, length) + at_every_other(odd, axis, 1, length)};
}

}  // namespace

constinit const AxesOp cumsum_op(
    {.name = "cumsum", .operands = 1, .infer = cumulative_type, .gradient = cumsum_gradient});

constinit const AxesOp cumprod_op(
    {.name = "cumprod", .operands = 1, .infer = cumulative_type, .decompose = decompose_cumprod});

}  // namespace octavo::ir
