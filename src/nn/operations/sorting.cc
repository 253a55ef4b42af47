// Sorting, searching, and the statistics that go by rank.

#include <cmath>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/layers/numbers.h"
#include "nn/operations/arguments.h"
#include "octavo/ops.h"
#include "tensor/ops/scatter.h"

namespace octavo {
namespace {

using Call = const OperationCall&;
using In = const Tensor&;

/// Sorting backwards and reading from the end puts the earlier of equal elements first.
Tensors largest_elements(Call call) {
  const Tensor x = with_own_axes(call.operand(0), 1);
  const std::int64_t last = x.rank() - 1, size = x.dim(last), k = call.option("k").as_int();
  if (k < 0 || k > size) refuse("k must be from 0 to {}, the size of the last axis, not {}", size, k);
  const Tensor indices = size - 1 - flip(slice(argsort(flip(x, last), last), last, size - k, size), last);
  return {take_along_axis(x, indices, last), indices};
}

Tensor is_among_largest(Call call) {
  const Operand targets = call.operand(0), predictions = call.operand(1);
  const Tensor ids = expand_dims(targets.tensor, -1), scores = with_own_axes(predictions, 1);
  if (ids.rank() != scores.rank()) refuse("the predictions must have one more axis than the targets");
  aligned({{ids, targets.is_batch}, predictions});
  const std::int64_t last = scores.rank() - 1, classes = scores.dim(last);
  const Tensor at = counted_from_start(ids, classes),
               own = take_along_axis(scores, clip(at, 0, classes - 1), last);
  const Tensor is_known = logical_and(equal(own, own), logical_and(at >= 0, at < classes));
  return sum(scores > where(is_known, own, -HUGE_VAL), {last}) < call.option("k").as_int();
}

/// As in JAX, the smallest come sorted, and the rest in their own order.
Tensor partitioning_order(Call call) {
  const auto [x, axis] = tensor_and_axis(call);
  const std::int64_t size = x.dim(axis), kth = resolve_axis(call.option("kth").as_int(), size);
  const Tensor order = argsort(x, axis);
  return concatenate({slice(order, axis, 0, kth + 1), sort(slice(order, axis, kth + 1, size), axis)}, axis);
}

Tensor insertion_points(Call call) {
  const Config& side = call.option("side");
  if (side != "left" && side != "right") refuse("side must be 'left' or 'right', not {}", to_string(side));
  return search_sorted(unbatched(call.operand(0), "searching a batch"), call.x(1), side == "right");
}

Tensor bin_numbers(Call call) {
  const Tensor x = call.x(), bins = unbatched(call.operand(1), "a batch of bins");
  const Tensor rising = search_sorted(bins, x, true);
  if (bins.size() == 0) return rising;
  return where(take(bins, bins.size() - 1) >= take(bins, 0), rising,
               bins.size() - search_sorted(flip(bins, 0), x, true));
}

Tensor membership(Call call) {
  const Tensor x = call.x(), given = unbatched(call.operand(1), "searching a batch");
  if (given.size() == 0) return full(x.shape(), call.option("invert") == true ? 1 : 0, boolean);
  const Tensor members = sort(reshape(given, {none}), 0);
  const Tensor is_found = equal(take(members, search_sorted(members, x, false)), x);
  return call.option("invert") == true ? logical_not(is_found) : is_found;
}

Tensors histogram_of(Call call) {
  const Tensor x = reshape(cast(unbatched(call.operand(0), "counting all elements"), float32), {none});
  const std::int64_t bins = checked_count(call.option("bins").as_int(), "bins");
  const std::vector<double> range = reals_in(call.option("range"));
  if (bins == 0 || (!range.empty() && range.size() != 2))
    refuse("it needs at least one bin, and a range of two numbers");
  const Tensor low = range.empty() ? min(x) : range[0], high = range.empty() ? max(x) : range[1];
  const Tensor margin = where(equal(low, high), 0.5, 0.0), first = low - margin, last = high + margin;
  const Tensor part = arange(bins) / bins;
  const Tensor edges = concatenate({first * (1 - part) + last * part, reshape(last, {1})});
  const Tensor bin = where(equal(x, last), bins, search_sorted(edges, x, true)) - 1;
  const DType dtype = floating_dtype({call.x()});
  return {cast(add_rows(zeros({bins}), bin, ones(x.shape())), dtype), cast(edges, dtype)};
}

Tensors distinct_values(Call call) {
  if (call.option("size").is_null()) refuse("without size the result's shape depends on the data; give size");
  const std::int64_t size = checked_count(call.option("size").as_int(), "size");
  const Tensor given = unbatched(call.operand(0), "comparing all elements"), x = reshape(given, {none});
  const std::int64_t count = x.size();
  const Tensor order = argsort(x, 0), sorted = take(x, order);
  const Tensor is_new = concatenate(
      {ones({1}, boolean), not_equal(slice(sorted, 0, 1, count), slice(sorted, 0, 0, count - 1))});
  const Tensor group = cumsum(is_new, 0) - 1;
  const Tensor firsts = replace_rows(zeros({size}, int32), where(is_new, group, -1), arange(count));
  Tensors results{take(sorted, firsts)};
  if (!call.option("fill_value").is_null())
    results[0] = where(arange(size) <= max(group), results[0],
                       cast(call.operand_in(call.option("fill_value")).tensor, x.dtype()));
  if (call.option("return_index") == true) results.push_back(take(order, firsts));
  if (call.option("return_inverse") == true)
    results.push_back(reshape(replace_rows(group, order, group), given.shape()));
  if (call.option("return_counts") == true)
    results.push_back(add_rows(zeros({size}, int32), group, ones({count}, int32)));
  return results;
}

Tensor between_neighbours(In below, In above, In part, const Config& method) {
  if (method == "linear") return below * (1 - part) + above * part;
  if (method == "midpoint") return (below + above) * 0.5;
  if (method == "nearest") return where(part <= 0.5, below, above);
  if (method == "lower" || method == "higher") return method == "lower" ? below : above;
  refuse("method must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', not {}", to_string(method));
}

/// Several quantiles lie along a new first axis.
Tensor quantiles(Call call, In q, const Config& method, bool skips_nan) {
  const Operand x = call.operand(0);
  const Axes axes = axes_of(x, call.option("axis"));
  if (q.rank() > 1) refuse("q must be a number or a vector, not {}", to_string(q.shape()));
  if (x.is_batch && q.rank() == 1) refuse_mixing_rows("a list of quantiles");
  const Tensor values = with_axes_last(cast(x.tensor, float32), axes);
  const std::int64_t last = values.rank() - 1;
  const Tensor sorted = sort(values, last), count = sum(equal(values, values), {last}, true);
  const Tensor top = maximum(count - 1, 0), place = clip(reshape(q, {q.size()}) * top, 0, top),
               below = floor(place);
  const auto at = [&](In position) { return take_along_axis(sorted, cast(position, int32), last); };
  Tensor result = between_neighbours(at(below), at(-floor(-place)), place - below, method);
  result = where(count < (skips_nan ? 1 : values.dim(last)), std::nan(""), result);
  return cast(reshape(move_axis(result, last, 0), joined(q.shape(), reduced_shape(call, x.tensor, axes))),
              floating_dtype({x.tensor}));
}

template <int whole, bool skips_nan>
Tensor quantiles_of(Call call) {
  const Tensor q = cast(unbatched(call.operand(1), "a batch of quantiles"), float32);
  return quantiles(call, whole == 1 ? q : q / whole, call.option("method"), skips_nan);
}

}  // namespace

void add_sorting_operations(OperationTable& table) {
  table.in_module("keras.src.ops.numpy");
  table.add("Sort", {"x"}, {{"axis", -1}}, [](Call call) {
    const auto [x, axis] = tensor_and_axis(call);
    return sort(x, axis);
  });
  table.add("Argsort", {"x"}, {{"axis", -1}}, [](Call call) {
    const auto [x, axis] = tensor_and_axis(call);
    return argsort(x, axis);
  });
  table.add("Argpartition", {"x"}, {{"kth", {}}, {"axis", -1}}, partitioning_order);
  table.add("SearchSorted", {"sorted_sequence", "values"}, {{"side", "left"}}, insertion_points);
  table.add("Digitize", {"x", "bins"}, {}, bin_numbers);
  table.add("IsIn", {"x1", "x2"}, {{"assume_unique", false}, {"invert", false}}, membership);
  table.add_parts("Histogram", {{"bins", 10}, {"range", {}}}, histogram_of);
  table.add_parts("Unique",
                  {{"sorted", true},
                   {"return_index", false},
                   {"return_inverse", false},
                   {"return_counts", false},
                   {"size", {}},
                   {"fill_value", {}}},
                  distinct_values);
  const Config::Object over_axes{{"axis", {}}, {"keepdims", false}};
  const Config::Object with_method = joined(over_axes, Config::Object{{"method", "linear"}});
  table.add("Median", {"x"}, over_axes, [](Call call) { return quantiles(call, 0.5, "midpoint", false); });
  table.add("Nanmedian", {"x"}, over_axes, [](Call call) { return quantiles(call, 0.5, "midpoint", true); });
  table.add("Quantile", {"x", "q"}, with_method, quantiles_of<1, false>);
  table.add("Nanquantile", {"x", "q"}, with_method, quantiles_of<1, true>);
  table.add("Percentile", {"x", "q"}, with_method, quantiles_of<100, false>);
  table.add("Nanpercentile", {"x", "q"}, with_method, quantiles_of<100, true>);
  table.in_module("keras.src.ops.math");
  table.add_parts("TopK", {{"k", {}}, {"sorted", true}, {"is_stable", true}}, largest_elements);
  table.add("InTopK", {"targets", "predictions"}, {{"k", {}}}, is_among_largest);
}

}  // namespace octavo
