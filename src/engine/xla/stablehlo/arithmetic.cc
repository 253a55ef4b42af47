// Constants, elementwise ops, reductions, running totals, matmuls and Fourier transforms.

#include <fmt/core.h>

#include <limits>

#include "engine/xla/stablehlo/lowering.h"

namespace octavo::xla {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Lowering plain(std::string_view name) {
  return [=](Writer& out, const ir::Node& node, const Terms& x) { return out.op(name, x, node.types); };
}

Lowering comparison(std::string_view direction) {
  return
      [=](Writer& out, const ir::Node&, const Terms& x) { return Terms{out.compare(direction, x[0], x[1])}; };
}

Terms lower_constant(Writer& out, const ir::Node& node, const Terms&) {
  return {out.full(node.types[0], node.as(ir::constant_op)->value)};
}

Terms lower_iota(Writer& out, const ir::Node& node, const Terms&) {
  return out.op("iota", {}, node.types, fmt::format("iota_dimension = {} : i64", node.as(ir::iota_op)->axis));
}

/// StableHLO has no `abs` of unsigned numbers.
Terms lower_abs(Writer& out, const ir::Node& node, const Terms& x) {
  return x[0].type.dtype == uint32 ? x : out.op("abs", x, node.types);
}

/// Accumulates in float32, since a long 16-bit sum stops growing.
Lowering reduction(std::string_view combine, double float_start, double integer_start) {
  return [=](Writer& out, const ir::Node& node, const Terms& x) -> Terms {
    const ir::Type& result = node.types[0];
    const DType wide = is_floating(result.dtype) ? float32 : result.dtype;
    const Terms operands{out.convert(x[0], wide),
                         out.scalar(wide, wide == float32 ? float_start : integer_start)};
    const Term reduced =
        out.value("reduce", operands, {wide, result.shape},
                  "dimensions = " + array_text(node.attributes.get<ir::AxesAttributes>().axes),
                  {out.reducer(combine, wide)});
    return {out.convert(reduced, result.dtype)};
  };
}

/// A window that reaches back to the start from every element. XLA turns that into a scan by blocks.
Lowering running_totals(std::string_view combine, double start) {
  return [=](Writer& out, const ir::Node& node, const Terms& x) -> Terms {
    const ir::Type& type = x[0].type;
    if (type.size() == 0) return x;
    const std::int64_t axis = node.attributes.get<ir::AxesAttributes>().axes[0];
    const Ints ones(type.rank(), 1), zeros(type.rank(), 0);
    Windows windows{.sizes = ones, .strides = ones, .low = zeros, .high = zeros};
    windows.sizes[axis] = type.shape[axis];
    windows.low[axis] = type.shape[axis] - 1;
    const Term terms = out.convert(x[0], is_floating(type.dtype) ? float32 : type.dtype);
    return {out.convert(out.reduce_window(terms, combine, start, windows), type.dtype)};
  };
}

/// One pass over pairs of a value and its position. Comparing with the maximum would take two, and XLA may
/// compute the values again for the second, with other rounding.
Terms lower_argmax(Writer& out, const ir::Node& node, const Terms& x) {
  const Ints& axes = node.as(ir::argmax_op)->axes;
  const DType dtype = x[0].type.dtype;
  const ir::Type number{dtype, {}}, position{int32, {}}, truth{boolean, {}};
  const std::string keep_better = out.region({number, position, number, position}, [&](const Terms& pairs) {
    const Term &a = pairs[0], &b = pairs[2];
    const auto logic = [&](const char* op, const Term& p, const Term& q) {
      return out.value(op, {p, q}, truth);
    };
    const Term a_is_nan = out.compare("NE", a, a), b_is_nan = out.compare("NE", b, b);
    const Term tie = logic("or", out.compare("EQ", a, b), logic("and", a_is_nan, b_is_nan));
    const Term a_wins = out.value(
        "select",
        {tie, out.compare("LT", pairs[1], pairs[3]), logic("or", a_is_nan, out.compare("LT", b, a))}, truth);
    return Terms{out.value("select", {a_wins, a, b}, number),
                 out.value("select", {a_wins, pairs[1], pairs[3]}, position)};
  });
  const double lowest = is_floating(dtype) ? -infinity : std::numeric_limits<std::int32_t>::min();
  const Term positions =
      out.value("iota", {}, {int32, x[0].shape()}, fmt::format("iota_dimension = {} : i64", axes[0]));
  const Terms operands{x[0], positions, out.scalar(dtype, lowest),
                       out.scalar(int32, std::numeric_limits<std::int32_t>::max())};
  return {out.op("reduce", operands, {{dtype, node.types[0].shape}, node.types[0]},
                 "dimensions = " + array_text(axes), {keep_better})[1]};
}

Terms lower_matmul(Writer& out, const ir::Node& node, const Terms& x) {
  const ir::MatmulAttributes& matmul = *node.as(ir::matmul_op);
  const std::int64_t rows = node.types[0].rank() - 2, columns = rows + 1;
  const std::string dimensions = fmt::format(
      "dot_dimension_numbers = #stablehlo.dot<{}lhs_contracting_dimensions = [{}], "
      "rhs_contracting_dimensions = [{}]>, ",
      rows == 1 ? "lhs_batching_dimensions = [0], rhs_batching_dimensions = [0], " : "",
      matmul.transpose_a ? rows : columns, matmul.transpose_b ? columns : rows);
  return out.op("dot_general", x, node.types, dimensions + out.precision_config());
}

Terms lower_fft(Writer& out, const ir::Node&, const Terms& x) { return out.fft(x[0], x[1]); }

}  // namespace

Lowerings arithmetic_lowerings() {
  Lowerings lowerings{
      {&ir::constant_op, lower_constant},
      {&ir::iota_op, lower_iota},
      {&ir::abs_op, lower_abs},
      {&ir::convert_op, plain("convert")},
      {&ir::exp_op, plain("exponential")},
      {&ir::expm1_op, plain("exponential_minus_one")},
      {&ir::log1p_op, plain("log_plus_one")},
      {&ir::sigmoid_op, plain("logistic")},
      {&ir::sin_op, plain("sine")},
      {&ir::cos_op, plain("cosine")},
      {&ir::erf_op, plain("chlo.erf")},
      {&ir::shift_right_op, plain("shift_right_logical")},
      {&ir::equal_op, comparison("EQ")},
      {&ir::less_op, comparison("LT")},
      {&ir::less_equal_op, comparison("LE")},
      {&ir::reduce_sum_op, reduction("add", 0, 0)},
      {&ir::reduce_max_op, reduction("maximum", -infinity, std::numeric_limits<std::int32_t>::min())},
      {&ir::reduce_min_op, reduction("minimum", infinity, std::numeric_limits<std::int32_t>::max())},
      {&ir::argmax_op, lower_argmax},
      {&ir::cumsum_op, running_totals("add", 0)},
      {&ir::cumprod_op, running_totals("multiply", 1)},
      {&ir::matmul_op, lower_matmul},
      {&ir::fft_op, lower_fft},
  };
  // These have the same names in StableHLO.
  for (const ir::Op* op :
       {&ir::negate_op, &ir::log_op, &ir::sqrt_op, &ir::rsqrt_op, &ir::tanh_op, &ir::floor_op, &ir::add_op,
        &ir::subtract_op, &ir::multiply_op, &ir::divide_op, &ir::power_op, &ir::maximum_op, &ir::minimum_op,
        &ir::remainder_op, &ir::and_op, &ir::or_op, &ir::xor_op, &ir::not_op, &ir::select_op}) {
    lowerings.emplace(op, plain(op->name));
  }
  return lowerings;
}

}  // namespace octavo::xla
