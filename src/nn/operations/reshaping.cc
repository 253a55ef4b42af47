// Operations that rearrange, join, part or repeat axes.

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/layers/common.h"
#include "nn/layers/numbers.h"
#include "nn/layers/spatial.h"
#include "nn/operations/arguments.h"
#include "nn/structure.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

using Call = const OperationCall&;

Tensor reshaped(Call call) {
  const Config& given = call.option("newshape");
  const Shape shape = integers_in(given);
  if (!call.has_batch) return reshape(call.x(), shape);
  if (shape.empty() || shape[0] != -1)
    refuse_mixing_rows("newshape " + to_string(given) + ", which lacks a leading -1,");
  if (std::any_of(shape.begin() + 1, shape.end(), [](std::int64_t size) { return size < 1; }))
    refuse("newshape {} must have positive sizes after the -1", to_string(given));
  const Tensor x = call.x();
  const Shape row = subvector(shape, 1);
  // If an earlier reshape folded other axes into the first, the stand-in for its size lacks their factors.
  if (is_inferring_shapes() && x.size() % element_count(row) != 0)
    return zeros(joined(Shape{x.dim(0)}, row), x.dtype());
  return reshape(x, shape);
}

Tensor permuted(Call call, const Axes& order) {
  const Tensor x = call.x();
  if (std::ssize(order) != x.rank()) refuse("{} is not an order of {} axes", to_string(order), x.rank());
  if (call.has_batch && order[0] != 0) refuse_mixing_rows("the order of axes " + to_string(order));
  return transpose(x, order);
}

Tensor transposed(Call call) {
  const Tensor x = call.x();
  if (!call.option("axes").is_null()) return permuted(call, axes_in(call.option("axes"), x.rank()));
  const Axes order = index_range(0, x.rank());
  return permuted(call, Axes(order.rbegin(), order.rend()));
}

Tensor with_axes_swapped(Call call) {
  const std::int64_t rank = call.x().rank();
  Axes order = index_range(0, rank);
  std::swap(order[call.axis(rank, "axis1")], order[call.axis(rank, "axis2")]);
  return transpose(call.x(), order);
}

Tensor with_axes_moved(Call call) {
  const std::int64_t rank = call.x().rank();
  const Axes sources = call.axes(rank, "source"), destinations = call.axes(rank, "destination");
  if (sources.size() != destinations.size()) refuse("source and destination differ in length");
  Axes order(rank);
  for (std::size_t i = 0; i < sources.size(); ++i) order[destinations[i]] = sources[i];
  const Axes staying = other_axes(rank, sources), free = other_axes(rank, destinations);
  for (std::size_t i = 0; i < staying.size(); ++i) order[free[i]] = staying[i];
  return transpose(call.x(), order);
}

Tensor expanded(Call call) {
  Tensor x = call.x();
  Axes axes = call.axes(x.rank() + std::ssize(integers_in(call.option("axis"))));
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) x = expand_dims(x, axis);
  return x;
}

Tensor squeezed(Call call) {
  Tensor x = call.x();
  const bool takes_all = call.option("axis").is_null();
  const Axes axes = takes_all ? Axes() : call.axes(x.rank());
  for (std::int64_t axis = x.rank() - 1; axis >= (call.has_batch ? 1 : 0); --axis) {
    if (takes_all ? x.dim(axis) == 1 : std::ranges::count(axes, axis) > 0) x = squeeze(x, axis);
  }
  return x;
}

/// The masks in older Keras 3 files are broadcast to shapes with unknown sizes, which stay as they are.
Tensor broadcast(Call call) {
  const Tensor x = call.x();
  if (!call.has_batch) return broadcast_to(x, checked_shape(call.option("shape"), "shape"));
  Shape shape;
  from_config(call.option("shape"), shape);
  if (std::ssize(shape) != x.rank() || shape[0] != none) refuse_mixing_rows("shape " + to_string(shape));
  for (std::int64_t axis = 0; axis < x.rank(); ++axis)
    shape[axis] = shape[axis] == none ? x.dim(axis) : checked_count(shape[axis], "shape");
  return broadcast_to(x, shape);
}

Tensor join_inputs(Call call, bool on_new_axis) {
  const Tensors parts = call.list();
  if (parts.empty()) refuse("the list is empty");
  return on_new_axis ? stack(parts, call.axis(parts[0].rank() + 1))
                     : concatenate(parts, call.axis(parts[0].rank()));
}

Tensors equal_parts(const Tensor& x, std::int64_t count, std::int64_t axis) {
  constexpr std::int64_t most_parts = 1000;
  if (count > most_parts) refuse("it would make {} parts, and the limit is {}", count, most_parts);
  return split(x, count, axis);
}

Tensors parted(Call call) {
  const Tensor x = call.x();
  const std::int64_t axis = call.axis(x.rank());
  const Config& where_to = call.option("indices_or_sections");
  if (where_to.is_int()) return equal_parts(x, where_to.as_int(), axis);
  Tensors parts;
  std::int64_t start = 0;
  for (const std::int64_t stop : joined(integers_in(where_to), Shape{x.dim(axis)})) {
    parts.push_back(slice(x, axis, start, stop));
    start = stop;
  }
  return parts;
}

Tensors unstacked(Call call) {
  const std::int64_t axis = call.axis(call.x().rank());
  Tensors parts = equal_parts(call.x(), call.x().dim(axis), axis);
  for (Tensor& part : parts) part = squeeze(part, axis);
  return parts;
}

/// Repeats a whole axis, or each of its elements.
Tensor repeated_along(const Tensor& x, std::int64_t axis, std::int64_t times, bool whole) {
  if (checked_count(times, "repeats") == 1) return x;
  const std::int64_t added = whole ? axis : axis + 1;
  const Tensor spread = expand_dims(x, added);
  Shape copies = spread.shape(), result = x.shape();
  copies[added] = times;
  const Tensor repeated = broadcast_to(spread, copies);
  result[axis] = element_count({times, x.dim(axis)});
  return reshape(repeated, result);
}

Tensor tiled(Call call) {
  Tensor x = call.x();
  const Shape repeats = integers_in(call.option("repeats"));
  std::int64_t first = x.rank() - std::ssize(repeats);
  if (first < 0 && !call.has_batch) {
    x = reshape(x, joined(Shape(-first, 1), x.shape()));
    first = 0;
  }
  if (call.has_batch && (first < 0 || (first == 0 && repeats[0] != 1)))
    refuse_mixing_rows("repeats " + to_string(repeats));
  for (std::int64_t axis = first; axis < x.rank(); ++axis)
    x = repeated_along(x, axis, repeats[axis - first], true);
  return x;
}

Tensor repeated(Call call) {
  const auto [x, axis] = tensor_and_axis(call);
  const Config& given = call.option("repeats");
  const Shape counts = integers_in(is_constant_array(given) ? given["config"]["value"] : given);
  if (counts.size() == 1) return repeated_along(x, axis, counts[0], false);
  if (std::ssize(counts) != x.dim(axis))
    refuse("repeats must be one number, or {} of them, not {}", x.dim(axis), counts.size());
  std::vector<std::int32_t> sources;
  for (std::int32_t i = 0; i < std::ssize(counts); ++i) {
    const std::int64_t total = std::ssize(sources) + checked_count(counts[i], "repeats");
    sources.resize(checked_count(total, "the sum of repeats"), i);
  }
  return take(x, Tensor(sources, {std::ssize(sources)}), axis);
}

}  // namespace

void add_reshaping_operations(OperationTable& table) {
  table.in_module("keras.src.ops.numpy");
  table.add("Reshape", {"x"}, {{"newshape", {}}}, reshaped);
  table.add("Transpose", {"x"}, {{"axes", {}}}, transposed);
  table.add("Swapaxes", {"x"}, {{"axis1", {}}, {"axis2", {}}}, with_axes_swapped);
  table.add("Moveaxis", {"x"}, {{"source", {}}, {"destination", {}}}, with_axes_moved);
  table.add("ExpandDims", {"x"}, {{"axis", {}}}, expanded);
  table.add("Squeeze", {"x"}, {{"axis", {}}}, squeezed);
  table.add("BroadcastTo", {"x"}, {{"shape", {}}}, broadcast);
  table.add("Concatenate", {"xs"}, {{"axis", 0}}, [](Call call) { return join_inputs(call, false); })
      .takes_list = true;
  table.add("Stack", {"x"}, {{"axis", 0}}, [](Call call) { return join_inputs(call, true); }).takes_list =
      true;
  table.add_parts("Split", {{"indices_or_sections", {}}, {"axis", 0}}, parted);
  table.add("Tile", {"x"}, {{"repeats", {}}}, tiled);
  table.add("Repeat", {"x"}, {{"repeats", {}}, {"axis", {}}}, repeated);
  table.in_module("keras.src.ops.core");
  table.add_parts("Unstack", {{"num", {}}, {"axis", 0}}, unstacked);
}

}  // namespace octavo
