// The products beside matmul and einsum.

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/layers/numbers.h"
#include "nn/operations/arguments.h"
#include "octavo/ops.h"
#include "tensor/ops/along_axis.h"
#include "tensor/ops/promotion.h"

namespace octavo {
namespace {

using Call = const OperationCall&;
using In = const Tensor&;

/// The first operand's free axes come first in the result, so only it may be a batch.
Tensor contracted(Call call, const Config& left_axes, const Config& right_axes) {
  const Operand left = call.operand(0);
  const Tensor a = left.tensor, b = unbatched(call.operand(1), "multiplying by every row of a batch");
  const Axes summed_a = axes_in(left_axes, a.rank()), summed_b = axes_in(right_axes, b.rank());
  if (left.is_batch && std::ranges::count(summed_a, 0) > 0) refuse_mixing_rows("a sum over axis 0");
  if (sizes_of(a, summed_a) != sizes_of(b, summed_b))
    refuse("the summed axes have sizes {} and {}", to_string(sizes_of(a, summed_a)),
           to_string(sizes_of(b, summed_b)));
  const Shape rows = sizes_of(a, other_axes(a.rank(), summed_a)),
              columns = sizes_of(b, other_axes(b.rank(), summed_b));
  const std::int64_t depth = element_count(sizes_of(a, summed_a));
  const Tensor p = reshape(with_axes_last(a, summed_a), {element_count(rows), depth});
  const Tensor q = reshape(with_axes_last(b, summed_b), {element_count(columns), depth});
  const DType dtype = common_dtype({a, b});
  // A product of floats would round large integers.
  const Tensor result = is_floating(dtype) ? matmul(p, transpose(q)) : sum(expand_dims(p, 1) * q, {2});
  return cast(reshape(result, joined(rows, columns)), dtype);
}

Tensor tensor_product(Call call) {
  const Config& axes = call.option("axes");
  if (!axes.is_int()) {
    if (axes.as_list().size() != 2) refuse("axes must be a number or a pair, not {}", to_string(axes));
    return contracted(call, axes.as_list()[0], axes.as_list()[1]);
  }
  const std::int64_t count = checked_count(axes.as_int(), "axes");
  const Axes last = index_range(-count, 0), first = index_range(0, count);
  return contracted(call, Config::List(last.begin(), last.end()), Config::List(first.begin(), first.end()));
}

/// Sums over the first operand's last axis and the given one of the second. A scalar only scales.
Tensor product_over(Call call, std::int64_t right_axis) {
  if (call.x(0).rank() > 0 && call.x(1).rank() > 0) return contracted(call, -1, right_axis);
  return call.x(0) * call.x(1);
}

Tensor all_elements(Call call, std::size_t index) {
  const Tensor x = unbatched(call.operand(index), "flattening");
  return reshape(x, {x.size()});
}

Tensor kronecker_product(Call call) {
  const Tensor a = unbatched(call.operand(0), "a Kronecker product"),
               b = unbatched(call.operand(1), "a Kronecker product");
  Shape left, right, result;
  for (std::int64_t back = std::max(a.rank(), b.rank()); back > 0; --back) {
    const std::int64_t outer = back <= a.rank() ? a.dim(-back) : 1,
                       inner = back <= b.rank() ? b.dim(-back) : 1;
    left.insert(left.end(), {outer, 1});
    right.insert(right.end(), {1, inner});
    result.push_back(outer * inner);
  }
  return reshape(reshape(a, left) * reshape(b, right), result);
}

Tensor cross_product(Call call) {
  const auto axis_option = [&](const char* key) {
    return call.option(call.option("axis").is_null() ? key : "axis");
  };
  const auto vectors_last = [&](std::size_t index, const char* key) {
    const Operand x = call.operand(index);
    const Tensor moved = with_axes_last(x.tensor, {axis_of(x, axis_option(key))});
    if (moved.dim(-1) != 2 && moved.dim(-1) != 3)
      refuse("the vectors must have 2 or 3 elements, not {}", moved.dim(-1));
    return Operand{moved, x.is_batch};
  };
  const Operands operands{vectors_last(0, "axisa"), vectors_last(1, "axisb")};
  const Tensors x = aligned(operands);
  const auto element = [](In v, std::int64_t i) {
    return i < v.dim(-1) ? slice(v, -1, i, i + 1) : Tensor(0);
  };
  const auto minor_at = [&](std::int64_t i, std::int64_t j) {
    return element(x[0], i) * element(x[1], j) - element(x[0], j) * element(x[1], i);
  };
  if (x[0].dim(-1) == 2 && x[1].dim(-1) == 2) return squeeze(minor_at(0, 1), -1);
  const Tensor result = concatenate({minor_at(1, 2), minor_at(2, 0), minor_at(0, 1)}, -1);
  return move_axis(result, result.rank() - 1, axis_of({result, has_batch(operands)}, axis_option("axisc")));
}

Tensor sliding_products(Call call) {
  if (call.x(0).rank() != 1 || call.x(1).rank() != 1) refuse("it takes two vectors");
  const Tensor a = all_elements(call, 0), b = all_elements(call, 1);
  const bool swaps = a.size() < b.size();
  const Tensor longer = swaps ? b : a, shorter = swaps ? a : b;
  const std::int64_t size = shorter.size();
  const Config& mode = call.option("mode");
  if (mode != "valid" && mode != "same" && mode != "full")
    refuse("mode must be 'valid', 'same' or 'full', not {}", to_string(mode));
  const std::int64_t margin = mode == "valid" ? 0 : size - 1;
  const std::int64_t before = mode == "same" ? size / 2 : margin,
                     after = mode == "same" ? margin - before : margin;
  const Tensor windows = sliding_windows(pad(longer, {before}, {after}), 0, {.size = size});
  const Tensor result = sum(cast(windows, floating_dtype({a, b})) * shorter, {1});
  return swaps ? flip(result, 0) : result;
}

Tensor rising_powers(Call call) {
  const Operand x = call.operand(0);
  if (x.tensor.rank() != 1) refuse("it takes a vector, not {}", to_string(x.tensor.shape()));
  const std::int64_t count = call.option("N").is_null() ? unbatched(x, "a column for each row").size()
                                                        : checked_count(call.option("N").as_int(), "N");
  const Tensor factors = where(arange(count) > 0, expand_dims(x.tensor, 1), 1);
  const Tensor powers = cumprod(factors, 1);
  return call.option("increasing") == true ? powers : flip(powers, 1);
}

Tensor pairwise_distances(Call call) {
  const Operand x = call.operand(0), y = call.operand(1);
  const Tensors points =
      aligned({{expand_dims(with_own_axes(x, y.is_batch || !x.is_batch ? 2 : 1), -2), x.is_batch},
               {expand_dims(with_own_axes(y, 2), -3), y.is_batch}});
  if (x.tensor.dim(-1) != y.tensor.dim(-1))
    refuse("the points have {} and {} coordinates", x.tensor.dim(-1), y.tensor.dim(-1));
  return sqrt(sum(square(points[0] - points[1]), {-1}));
}

}  // namespace

void add_product_operations(OperationTable& table) {
  const std::vector<std::string> two{"x1", "x2"};
  table.in_module("keras.src.ops.numpy");
  table.add("Tensordot", two, {{"axes", 2}}, tensor_product);
  table.add("Dot", two, {}, [](Call call) { return product_over(call, call.x(1).rank() > 1 ? -2 : -1); });
  table.add("Inner", two, {}, [](Call call) { return product_over(call, -1); });
  table.add("Vdot", two, {}, [](Call call) {
    if (call.x(0).size() != call.x(1).size())
      refuse("the operands have {} and {} elements", call.x(0).size(), call.x(1).size());
    return sum(all_elements(call, 0) * all_elements(call, 1));
  });
  table.add("Outer", two, {}, [](Call call) {
    const Tensor left = call.x().rank() == 1 ? call.x() : all_elements(call, 0);
    return expand_dims(left, 1) * all_elements(call, 1);
  });
  table.add("Kron", two, {}, kronecker_product);
  table.add("Cross", two, {{"axisa", -1}, {"axisb", -1}, {"axisc", -1}, {"axis", {}}}, cross_product);
  table.add("Correlate", two, {{"mode", "valid"}}, sliding_products);
  table.add("Vander", {"x"}, {{"N", {}}, {"increasing", false}}, rising_powers);
  table.in_module("keras.src.ops.math");
  table.add("CDist", {"x", "y"}, {}, pairwise_distances);
}

}  // namespace octavo
