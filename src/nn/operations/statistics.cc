// Running totals, differences, weighted averages, and the reductions that skip NaNs.

#include <algorithm>
#include <cmath>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/operations/arguments.h"
#include "octavo/ops.h"
#include "tensor/ops/along_axis.h"
#include "tensor/ops/promotion.h"

namespace octavo {
namespace {

using Call = const OperationCall&;
using In = const Tensor&;

Tensor with_nan_as(double value, In x) { return is_floating(x.dtype()) ? where(equal(x, x), x, value) : x; }

template <Tensor (*accumulate)(In, std::int64_t), bool skips_nan>
Tensor running(Call call) {
  const double identity = accumulate == cumsum ? 0 : 1;
  const auto [x, axis] = tensor_and_axis(call);
  const Tensor terms = cast(skips_nan ? with_nan_as(identity, x) : x, call.dtype_or(x.dtype()));
  // Bytes wrap around, as in JAX.
  const Tensor totals = accumulate(terms, axis);
  return terms.dtype() == uint8 ? cast(mod(totals, 256), uint8) : totals;
}

/// `reduce` takes away the last axis, into which the option's axes are joined.
template <Tensor (*reduce)(In)>
Tensor over_last_axis(Call call) {
  const Operand x = call.operand(0);
  const Axes axes = axes_of(x, call.option("axis"));
  return reshape(reduce(with_axes_last(x.tensor, axes)), reduced_shape(call, x.tensor, axes));
}

Tensor count_of_numbers(In x) { return sum(equal(x, x), {-1}); }
Tensor count_of_nonzero(In x) { return sum(not_equal(x, 0), {-1}); }
Tensor peak_to_peak(In x) { return cast(max(x, {-1}) - min(x, {-1}), x.dtype()); }
Tensor sum_of_numbers(In x) { return sum(with_nan_as(0, x), {-1}); }

Tensor product_of_numbers(In x) {
  const Tensor products = cumprod(with_nan_as(1, x), x.rank() - 1);
  return slice(products, -1, -1, x.dim(-1));
}

Tensor mean_of_numbers(In x) {
  return cast(sum_of_numbers(cast(x, float32)) / count_of_numbers(x), floating_dtype({x}));
}

Tensor variance_of_numbers(In x) {
  const Tensor wide = cast(x, float32),
               centred = with_nan_as(0, wide) - expand_dims(mean_of_numbers(wide), -1);
  return cast(sum(square(where(equal(x, x), centred, 0)), {-1}) / count_of_numbers(x), floating_dtype({x}));
}

Tensor deviation_of_numbers(In x) { return sqrt(variance_of_numbers(x)); }

Tensor nan_without_numbers(In x, In result) {
  return is_floating(x.dtype()) ? where(count_of_numbers(x) > 0, result, std::nan(""))
                                : cast(result, x.dtype());
}

Tensor greatest_of_numbers(In x) { return nan_without_numbers(x, max(with_nan_as(-HUGE_VAL, x), {-1})); }
Tensor least_of_numbers(In x) { return nan_without_numbers(x, min(with_nan_as(HUGE_VAL, x), {-1})); }
Tensor place_of_greatest_number(In x) {
  return where(count_of_numbers(x) > 0, argmax(with_nan_as(-HUGE_VAL, x)), -1);
}
/// Integers are reversed without overflow.
Tensor place_of_least_number(In x) { return place_of_greatest_number(is_floating(x.dtype()) ? -x : -x - 1); }

Tensor weighted_average(Call call) {
  const Operand x = call.operand(0);
  const Axes axes = axes_of(x, call.option("axis"));
  if (call.argument(1).is_null()) return mean(x.tensor, axes);
  Operand weights = call.operand(1);
  if (weights.tensor.rank() != x.tensor.rank()) {
    if (axes.size() != 1 || weights.tensor.rank() != 1)
      refuse("the weights must have the values' shape, or lie along one axis");
    weights.tensor =
        laid_along(unbatched(weights, "a batch of weights along an axis"), axes[0], x.tensor.rank());
  }
  if (weights.is_batch) axes_of(weights, call.option("axis"));
  const Tensors both = aligned({x, weights});
  const Tensor factors = cast(both[1], floating_dtype(both));
  return sum(both[0] * factors, axes) / sum(factors, axes);
}

Tensor without_first(In x, std::int64_t axis) { return slice(x, axis, 1, x.dim(axis)); }
Tensor without_last(In x, std::int64_t axis) { return slice(x, axis, 0, x.dim(axis) - 1); }

Tensor differences(Call call) {
  auto [x, axis] = tensor_and_axis(call);
  for (std::int64_t n = std::min(checked_count(call.option("n").as_int(), "n"), x.dim(axis)); n > 0; --n) {
    const Tensor later = without_first(x, axis), earlier = without_last(x, axis);
    x = x.dtype() == boolean ? not_equal(later, earlier) : later - earlier;
  }
  return x;
}

Tensor trapezoid_area(Call call) {
  const Operand y = call.operand(0);
  const std::int64_t axis = axis_of(y, call.option("axis")), rank = y.tensor.rank();
  const bool has_points = !call.option("x").is_null();
  Tensor widths = unbatched(call.operand_in(call.option("dx")), "a batch of widths");
  if (widths.rank() > 0) refuse("dx must be one number; give the points as x");
  if (has_points) {
    Operand points = call.operand_in(call.option("x"));
    if (points.tensor.rank() == 1)
      points.tensor = laid_along(unbatched(points, "a batch of points"), axis, rank);
    if (points.tensor.rank() != rank) refuse("x must be a vector, or have as many axes as y");
    if (points.is_batch) axis_of(points, call.option("axis"));
    const Tensor x = aligned({y, points})[1];
    widths = without_first(x, axis) - without_last(x, axis);
  }
  return 0.5 * sum(widths * (without_first(y.tensor, axis) + without_last(y.tensor, axis)), {axis});
}

Tensor correlation_matrix(Call call) {
  const Tensor given = as_float(unbatched(call.operand(0), "correlating rows"));
  if (given.rank() < 1 || given.rank() > 2)
    refuse("it takes a vector or a matrix, not {}", to_string(given.shape()));
  const Tensor x = reshape(given, {none, given.dim(-1)}), centred = x - mean(x, {1}, true);
  const Tensor unit = centred * rsqrt(sum(square(centred), {1}, true));
  const Tensor result = clip(matmul(unit, transpose(unit)), -1, 1);
  return x.dim(0) == 1 ? reshape(result, {}) : result;
}

}  // namespace

void add_statistics_operations(OperationTable& table) {
  const Config::Object along_axis{{"axis", {}}, {"dtype", {}}};
  const auto reduction = [&](const char* class_name, OperationTable::Compute compute) {
    table.add(class_name, {"x"}, {{"axis", {}}, {"keepdims", false}}, compute);
  };
  table.in_module("keras.src.ops.numpy");
  table.add("Cumsum", {"x"}, along_axis, running<cumsum, false>);
  table.add("Cumprod", {"x"}, along_axis, running<cumprod, false>);
  table.add("Nancumsum", {"x"}, along_axis, running<cumsum, true>);
  table.add("Nancumprod", {"x"}, along_axis, running<cumprod, true>);
  reduction("Nansum", over_last_axis<sum_of_numbers>);
  reduction("Nanprod", over_last_axis<product_of_numbers>);
  reduction("Nanmean", over_last_axis<mean_of_numbers>);
  reduction("Nanvar", over_last_axis<variance_of_numbers>);
  reduction("Nanstd", over_last_axis<deviation_of_numbers>);
  reduction("Nanmax", over_last_axis<greatest_of_numbers>);
  reduction("Nanmin", over_last_axis<least_of_numbers>);
  reduction("Nanargmax", over_last_axis<place_of_greatest_number>);
  reduction("Nanargmin", over_last_axis<place_of_least_number>);
  reduction("Ptp", over_last_axis<peak_to_peak>);
  table.add("CountNonzero", {"x"}, {{"axis", {}}}, over_last_axis<count_of_nonzero>);
  table.add("Average", {"x", "weights"}, {{"axis", {}}}, weighted_average);
  table.add("Diff", {"a"}, {{"n", 1}, {"axis", -1}}, differences);
  table.add("Trapezoid", {"y"}, {{"x", {}}, {"dx", 1.0}, {"axis", -1}}, trapezoid_area);
  table.add("Corrcoef", {"x"}, {}, correlation_matrix);
}

}  // namespace octavo
