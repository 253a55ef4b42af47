// Operations that pick elements by position, or pad them.

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/layer_call.h"
#include "nn/layers/numbers.h"
#include "nn/operations/arguments.h"
#include "nn/operations/operation.h"
#include "nn/structure.h"
#include "octavo/ops.h"
#include "tensor/ops/along_axis.h"

namespace octavo {
namespace {

using Call = const OperationCall&;

bool is_ellipsis(const Config& key) { return key["class_name"] == "__ellipsis__"; }
bool is_slice(const Config& key) { return key["class_name"] == "__slice__"; }

bool takes_everything(const Config& key) {
  const Config& bounds = key["config"];
  return is_slice(key) && (bounds["start"].is_null() || bounds["start"] == 0) && bounds["stop"].is_null() &&
         (bounds["step"].is_null() || bounds["step"] == 1);
}

/// As in Python: bounds are clamped, and a negative step goes backwards.
Tensor sliced(const Tensor& x, std::int64_t axis, const Config& bounds) {
  const std::int64_t size = x.dim(axis), longest = std::max<std::int64_t>(size, 1);
  const std::int64_t step =
      bounds["step"].is_null() ? 1 : std::clamp(bounds["step"].as_int(), -longest, longest);
  if (step == 0) refuse("a slice's step cannot be 0");
  const auto position = [&](const Config& bound, std::int64_t otherwise) {
    if (bound.is_null()) return otherwise;
    const std::int64_t given = std::clamp(bound.as_int(), -size - 1, size),
                       forwards = given < 0 ? given + size : given;
    return std::clamp<std::int64_t>(step > 0 ? forwards : size - 1 - forwards, 0, size);
  };
  const std::int64_t start = position(bounds["start"], 0),
                     stop = std::max(start, position(bounds["stop"], size));
  return slice(step > 0 ? x : flip(x, axis), axis, start, stop, std::abs(step));
}

bool is_array_key(const Config& key) {
  return symbol_index(key) || is_constant_array(key) || is_sequence(key);
}

/// The arrays among an index's keys.
struct ArrayKeys {
  Axes axes, places;  // in the tensor, and among the keys
  Operands indices;
};

/// As in NumPy, the arrays' common shape takes their place if they are neighbours, and otherwise comes first.
/// As in JAX, an index that is out of range is clamped, and passes on no gradient.
Tensor picked(const Operand& x, const ArrayKeys& keys) {
  const bool are_neighbours = keys.places.back() - keys.places.front() + 1 == std::ssize(keys.places);
  const std::int64_t place = are_neighbours ? keys.axes.front() : 0;
  if (x.is_batch && place == 0) refuse_mixing_rows("an index whose arrays come first in the result");
  if (has_batch(keys.indices) && place != 0)
    refuse_mixing_rows("an index with a batch after its first place");
  const Tensors indices = aligned(keys.indices);
  Tensor flat = 0, is_inside = true;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (indices[i].dtype() == boolean)
      refuse("a boolean index gives a shape that depends on the data; use keras.ops.where");
    if (is_floating(indices[i].dtype())) refuse("an index must hold integers, not floats");
    const std::int64_t size = x.tensor.dim(keys.axes[i]);
    const Tensor given = counted_from_start(indices[i], size), clamped = clip(given, 0, size - 1);
    is_inside = logical_and(is_inside, equal(given, clamped));
    flat = flat * size + clamped;
  }
  const Axes others = other_axes(x.tensor.rank(), keys.axes);
  const Axes before = subvector(others, 0, place), after = subvector(others, place);
  const Shape shape = joined(sizes_of(x.tensor, before), Shape{element_count(sizes_of(x.tensor, keys.axes))},
                             sizes_of(x.tensor, after));
  const Tensor result =
      take(reshape(transpose(x.tensor, joined(before, keys.axes, after)), shape), flat, place);
  return where(reshape(is_inside, joined(flat.shape(), Shape(after.size(), 1))), result,
               stop_gradient(result));
}

Tensor item(Call call) {
  auto [x, is_batch] = call.operand(0);
  const Config::List keys =
      is_sequence(call.argument(1)) ? call.argument(1).as_list() : Config::List{call.argument(1)};
  const std::int64_t ellipses = std::ranges::count_if(keys, is_ellipsis);
  const std::int64_t unnamed =
      x.rank() - (std::ssize(keys) - ellipses - std::ranges::count_if(keys, &Config::is_null));
  if (ellipses > 1 || unnamed < 0)
    refuse("the index {} does not suit {} axes", to_string(call.argument(1)), x.rank());
  const bool has_arrays = std::ranges::any_of(keys, is_array_key);
  ArrayKeys arrays;
  std::int64_t axis = 0;
  for (const Config& key : keys) {
    if (is_ellipsis(key) || takes_everything(key)) {
      axis += is_ellipsis(key) ? unnamed : 1;
    } else if (!key.is_null() && !key.is_int() && !is_slice(key) && !is_array_key(key)) {
      refuse("an index must be an integer, a tensor, a slice, None or an ellipsis, not {}", to_string(key));
    } else if (axis == 0 && is_batch) {
      refuse_mixing_rows("the first index");
    } else if (key.is_null()) {
      x = expand_dims(x, axis++);
    } else if (is_slice(key)) {
      x = sliced(x, axis++, key["config"]);
    } else if (has_arrays) {
      arrays.axes.push_back(axis++);
      arrays.places.push_back(&key - keys.data());
      arrays.indices.push_back(call.operand_in(key));
    } else {
      const std::int64_t index = key.as_int(), size = x.dim(axis);
      if (index < -size || index >= size)
        refuse("index {} is out of range for an axis of size {}", index, size);
      x = squeeze(slice(x, axis, index, index == -1 ? size : index + 1), axis);
    }
  }
  return has_arrays ? picked({x, is_batch}, arrays) : x;
}

/// Negative ones count from the end. JAX answers one that is out of range with NaN; here it is an error.
Tensor positions(const Tensor& indices, std::int64_t size) {
  return checked_indices(where(indices < 0, indices + size, indices), size, "the indices of a take");
}

/// Either a batch is cut at fixed positions, or a batch of positions is looked up in a fixed table.
Tensor take_call(Call call) {
  const Operand table = call.operand(0), indices = call.operand(1);
  if (table.is_batch && indices.is_batch) refuse_mixing_rows("taking every row's indices from every row");
  const Tensor x =
      !table.is_batch && call.option("axis").is_null() ? reshape(table.tensor, {none}) : table.tensor;
  const std::int64_t axis =
      indices.is_batch || (!table.is_batch && call.option("axis").is_null()) ? 0 : call.axis(x.rank());
  if (indices.is_batch && !call.option("axis").is_null() && axes_in(call.option("axis"), x.rank()) != Axes{0})
    refuse_mixing_rows("axis " + to_string(call.option("axis")));
  return take(x, positions(indices.tensor, x.dim(axis)), axis);
}

Tensor take_along_axis_call(Call call) {
  const Tensors operands = call.broadcast_operands();
  const auto [x, along] = tensor_and_axis(call);
  if (x.rank() != operands[1].rank()) refuse("the indices must have as many axes as the values");

  return take_along_axis(x, positions(operands[1], x.dim(along)), along);
}

Tensor encoded(Call call) {
  const Tensor x = call.x();
  const Axes order = [&] {
    Axes others = index_range(0, x.rank());
    others.insert(others.begin() + call.axis(x.rank() + 1), x.rank());
    return others;
  }();
  const std::int64_t classes = checked_count(call.option("num_classes").as_int(), "num_classes");
  return transpose(one_hot(x, classes, call.dtype_or(float32)), order);
}

Tensor flipped(Call call) {
  Tensor x = call.x();
  for (const std::int64_t axis : call.axes(x.rank())) x = flip(x, axis);
  return x;
}

Tensor rolled(Call call) {
  const bool flattens = call.option("axis").is_null();
  Tensor x = flattens ? tensor_and_axis(call).x : call.x();
  const Axes axes = call.axes(x.rank());
  const Shape shifts = integers_in(call.option("shift"));
  if (shifts.size() != 1 && shifts.size() != axes.size()) refuse("shift and axis differ in length");
  for (std::size_t i = 0; i < axes.size() && x.size() > 0; ++i) {
    const std::int64_t size = x.dim(axes[i]), cut = (size - shifts[i % shifts.size()] % size) % size;
    if (cut != 0) x = concatenate({slice(x, axes[i], cut, size), slice(x, axes[i], 0, cut)}, axes[i]);
  }
  return reshape(x, call.x().shape());
}

/// What goes on one side of an axis.
Tensor border(Call call, const Tensor& x, std::int64_t axis, std::int64_t width, bool in_front) {
  const std::string& mode = call.option("mode").as_string();
  if (mode == "constant") {
    const Tensor value = call.argument(1).is_null() ? Tensor(0) : call.x(1);
    if (value.rank() > 0) refuse("constant_values must be one number");
    Shape shape = x.shape();
    shape[axis] = width;
    return broadcast_to(cast(value, x.dtype()), shape);
  }
  const std::int64_t size = x.dim(axis);
  if (size == 0) refuse("an empty axis can only be padded with a constant");
  const Tensor outside = arange(width) + (in_front ? -width : size);
  if (mode == "edge") return take(x, clip(outside, 0, size - 1), axis);
  if (mode == "wrap") return take(x, mod(outside, size), axis);
  if (mode != "reflect" && mode != "symmetric")
    refuse("mode '{}' is not supported, only 'constant', 'edge', 'reflect', 'symmetric' and 'wrap'", mode);
  const std::int64_t skipped = mode == "reflect" ? 1 : 0;
  if (width + skipped > size) {  // it goes back and forth
    const std::int64_t period = std::max<std::int64_t>(2 * (size - skipped), 1);
    const Tensor place = mod(outside, period);
    return take(x, where(place < size, place, period - 1 + skipped - place), axis);
  }
  const std::int64_t start = in_front ? skipped : size - skipped - width;
  return flip(slice(x, axis, start, start + width), axis);
}

Tensor padded(Call call) {
  Tensor x = call.x();
  const Config& given = call.option("pad_width");
  // One width, or one pair of them, applies to every axis.
  const bool by_axis = is_sequence(given) && !given.as_list().empty() && is_sequence(given.as_list()[0]);
  const Config::List pairs = by_axis ? given.as_list() : Config::List{given};
  if (pairs.size() != 1 && std::ssize(pairs) != x.rank())
    refuse("pad_width {} does not suit {} axes", to_string(given), x.rank());
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Shape widths = integers_in(pairs[axis % pairs.size()]);
    if (widths.empty() || widths.size() > 2) refuse("pad_width must hold pairs, not {}", to_string(widths));
    Tensors parts{x};
    if (checked_count(widths.front(), "pad_width") > 0)
      parts.insert(parts.begin(), border(call, x, axis, widths.front(), true));
    if (checked_count(widths.back(), "pad_width") > 0)
      parts.push_back(border(call, x, axis, widths.back(), false));
    if (call.has_batch && axis == 0 && parts.size() > 1) refuse_mixing_rows("pad_width " + to_string(given));
    x = concatenate(parts, axis);
  }
  return x;
}

Tensor triangle(Call call, bool lower) {
  const auto [x, is_batch] = call.operand(0);
  if (is_batch && x.rank() < 3) refuse_mixing_rows("a triangle of fewer than 3 axes");
  const Tensor diagonal = arange(x.dim(-1)) - expand_dims(arange(x.dim(-2)), 1);
  const std::int64_t k = std::clamp(call.option("k").as_int(), -x.dim(-2), x.dim(-1));
  return where(lower ? diagonal <= k : diagonal >= k, x, zeros({}, x.dtype()));
}

}  // namespace

void add_indexing_operations(OperationTable& table) {
  table.in_module("keras.src.ops.numpy");
  table.add("GetItem", {"x", "key"}, {}, item);
  table.add("Take", {"x", "indices"}, {{"axis", {}}}, take_call);
  table.add("TakeAlongAxis", {"x", "indices"}, {{"axis", {}}}, take_along_axis_call);
  table.add("Flip", {"x"}, {{"axis", {}}}, flipped);
  table.add("Roll", {"x"}, {{"shift", {}}, {"axis", {}}}, rolled);
  table.add("Pad", {"x", "constant_values"}, {{"pad_width", {}}, {"mode", "constant"}}, padded);
  table.add("Tril", {"x"}, {{"k", 0}}, [](Call call) { return triangle(call, true); });
  table.add("Triu", {"x"}, {{"k", 0}}, [](Call call) { return triangle(call, false); });
  table.in_module("keras.src.ops.nn");
  table.add("OneHot", {"x"}, {{"num_classes", {}}, {"axis", -1}, {"dtype", {}}}, encoded);
}

}  // namespace octavo
