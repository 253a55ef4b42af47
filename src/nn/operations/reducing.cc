// Reductions, what is built on them, and products.

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/layers/activation.h"
#include "nn/operations/arguments.h"
#include "octavo/einsum.h"
#include "octavo/ops.h"
#include "tensor/ops/promotion.h"

namespace octavo {
namespace {

using Call = const OperationCall&;
using In = const Tensor&;

/// Each of these keeps the axes, with size 1.
using Reduction = Tensor (*)(In x, const Axes& axes);

Tensor total(In x, const Axes& axes) { return sum(x, axes, true); }
Tensor greatest(In x, const Axes& axes) { return cast(max(x, axes, true), x.dtype()); }
Tensor least(In x, const Axes& axes) { return cast(min(x, axes, true), x.dtype()); }
Tensor any(In x, const Axes& axes) { return greatest(cast(x, boolean), axes); }
Tensor all(In x, const Axes& axes) { return least(cast(x, boolean), axes); }
Tensor average(In x, const Axes& axes) {
  return cast(mean(cast(x, float32), axes, true), as_float(x).dtype());
}

Tensor variance(In x, const Axes& axes) {
  const Tensor wide = cast(x, float32);
  return cast(average(square(wide - average(wide, axes)), axes), as_float(x).dtype());
}

Tensor deviation(In x, const Axes& axes) { return sqrt(variance(x, axes)); }

Tensor log_sum_exp(In x, const Axes& axes) {
  const Tensor top = stop_gradient(greatest(as_float(x), axes)),
               shift = where(abs(top) < std::numeric_limits<double>::infinity(), top, 0);
  return log(total(exp(x - shift), axes)) + shift;
}

/// Multiplies halves until one is left, so zeros and negative numbers have the right gradient.
Tensor product(In x, const Axes& axes) {
  Tensor rest = as_number(x);
  for (const std::int64_t axis : axes) {
    if (rest.dim(axis) == 0) refuse("axis {} is empty", axis);
    while (rest.dim(axis) > 1) {
      const std::int64_t size = rest.dim(axis), half = size / 2;
      const Tensor pairs = slice(rest, axis, 0, half) * slice(rest, axis, half, 2 * half);
      rest = size % 2 == 0 ? pairs : concatenate({pairs, slice(rest, axis, size - 1, size)}, axis);
    }
  }
  return rest;
}

Tensor position_of_greatest(In x, const Axes& axes) {
  if (axes.size() == 1) return expand_dims(argmax(x, axes[0]), axes[0]);
  if (std::ssize(axes) != x.rank()) refuse("it takes one axis or all, not {}", axes.size());
  return reshape(argmax(reshape(x, {x.size()}), 0), Shape(x.rank(), 1));
}

Tensor position_of_least(In x, const Axes& axes) { return position_of_greatest(-x, axes); }

Tensor squeezed_unless_kept(Call call, In kept, const Axes& axes) {
  if (call.option("keepdims") == true) return kept;
  Shape shape;
  for (const std::int64_t axis : other_axes(kept.rank(), axes)) shape.push_back(kept.dim(axis));
  return reshape(kept, shape);
}

template <Reduction reduction>
Tensor reduced(Call call) {
  const Axes axes = call.axes(call.x().rank());
  return squeezed_unless_kept(call, reduction(call.x(), axes), axes);
}

Tensor vector_norm(In x, const Axes& axes, double order) {
  if (std::isinf(order)) return (order > 0 ? greatest : least)(abs(as_float(x)), axes);
  if (!(order >= 1 && order <= 100)) refuse("a norm of order {} is not supported", order);
  if (order == 1) return total(abs(as_float(x)), axes);
  return order == 2 ? sqrt(total(square(as_float(x)), axes))
                    : power(total(power(abs(x), order), axes), 1 / order);
}

Tensor norm(Call call) {
  const Axes axes = call.axes(call.x().rank());
  const Config& order = call.option("ord");
  const bool is_euclidean = order.is_null() || order == "fro";
  if (!is_euclidean && axes.size() > 1)
    refuse("a matrix norm of order {} is not supported", to_string(order));
  return squeezed_unless_kept(call, vector_norm(call.x(), axes, is_euclidean ? 2 : order.as_double()), axes);
}

Tensor normalized(Call call) {
  const Tensor x = call.x();
  const double epsilon = call.option("epsilon").is_null() ? 1e-7 : call.option("epsilon").as_double();
  const double order = call.option("order").as_double();
  if (order != 2) return x / maximum(vector_norm(x, {call.axis(x.rank())}, order), epsilon);
  return x * rsqrt(maximum(total(square(x), call.axes(x.rank())), epsilon * epsilon));
}

/// Products are made of floats; those of integers go back.
Tensor in_common_dtype(In result, const Tensors& operands) { return cast(result, common_dtype(operands)); }

Tensor matmul_call(Call call) {
  const Operand a = call.operand(0), b = call.operand(1);
  const std::int64_t rank = std::max(a.tensor.rank(), b.tensor.rank());
  const auto spans_rows = [&](const Operand& side, std::int64_t least_rank) {
    if (side.is_batch) return side.tensor.rank() < std::max(rank, least_rank);
    return side.tensor.rank() == rank && rank > 2 && side.tensor.dim(0) != 1;
  };
  if (call.has_batch && (spans_rows(a, 2) || spans_rows(b, 3)))
    refuse_mixing_rows(fmt::format("a product of {} axes by {}", a.tensor.rank(), b.tensor.rank()));
  return in_common_dtype(matmul(a.tensor, b.tensor), {a.tensor, b.tensor});
}

/// Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
char first_result_label(const std::string& subscripts) {
  const std::size_t arrow = subscripts.find("->");
  if (arrow != std::string::npos) return subscripts[arrow + 2];
  std::string labels = subscripts;
  std::erase_if(labels,
                [&](char c) { return c == ',' || (c != '.' && std::ranges::count(subscripts, c) > 1); });
  return labels.empty() ? '\0' : std::ranges::min(labels);
}

Tensor contraction(Call call) {
  std::string subscripts = call.option("subscripts").as_string();
  std::erase(subscripts, ' ');
  Tensors operands;
  for (std::size_t i = 0; i < call.count(); ++i) operands.push_back(call.x(i));
  Tensor result = in_common_dtype(einsum(subscripts, operands), operands);
  if (!call.has_batch) return result;

  // The result's first label must be the first of every batch, and stand for nothing else.
  const char batch = first_result_label(subscripts);
  const auto dots = [](const std::string& term, In x) {
    return term.find('.') == std::string::npos ? 0 : x.rank() - (std::ssize(term) - 3);
  };
  std::istringstream list(subscripts.substr(0, subscripts.find("->")));
  std::vector<std::string> terms(operands.size());
  std::int64_t most_dots = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    std::getline(list, terms[i], ',');
    most_dots = std::max(most_dots, dots(terms[i], operands[i]));
  }
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::int64_t uses =
        batch == '.' ? dots(terms[i], operands[i]) == most_dots : std::ranges::count(terms[i], batch);
    const bool fits = call.operand(i).is_batch
                          ? uses == 1 && terms[i][0] == batch && (batch != '.' || most_dots > 0)
                          : uses == 0 || (terms[i][0] == batch && operands[i].dim(0) == 1);
    if (!fits) refuse_mixing_rows("'" + subscripts + "'");
  }
  return result;
}

}  // namespace

void add_reducing_operations(OperationTable& table) {
  const Config::Object over_axes{{"axis", {}}, {"keepdims", false}};
  const auto reduction = [&](const char* class_name, OperationTable::Compute compute) {
    table.add(class_name, {"x"}, over_axes, compute);
  };
  table.in_module("keras.src.ops.numpy");
  reduction("Sum", reduced<total>);
  reduction("Mean", reduced<average>);
  reduction("Max", reduced<greatest>);
  reduction("Amax", reduced<greatest>);
  reduction("Min", reduced<least>);
  reduction("Amin", reduced<least>);
  reduction("Any", reduced<any>);
  reduction("All", reduced<all>);
  reduction("Var", reduced<variance>);
  reduction("Std", reduced<deviation>);
  reduction("Prod", reduced<product>);
  reduction("Argmax", reduced<position_of_greatest>);
  reduction("Argmin", reduced<position_of_least>);
  table.add("Matmul", {"x1", "x2"}, {}, matmul_call);
  table.add("Einsum", {}, {{"subscripts", {}}}, contraction);
  table.in_module("keras.src.ops.math");
  reduction("Logsumexp", reduced<log_sum_exp>);
  table.in_module("keras.src.ops.linalg");
  table.add("Norm", {"x"}, {{"ord", {}}, {"axis", {}}, {"keepdims", false}}, norm);
  table.in_module("keras.src.ops.nn");
  table.add("Normalize", {"x"}, {{"axis", -1}, {"order", 2}, {"epsilon", {}}}, normalized);
  table.add("Softmax", {"x"}, {{"axis", -1}},
            [](Call call) { return softmax_over(call.x(), call.axes(call.x().rank())); });
  table.add("LogSoftmax", {"x"}, {{"axis", -1}}, [](Call call) {
    const Axes axes = call.axes(call.x().rank());
    return axes.size() == 1 ? log_softmax(call.x(), axes[0]) : call.x() - log_sum_exp(call.x(), axes);
  });
}

}  // namespace octavo
