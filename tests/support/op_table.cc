#include "support/op_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "ir/autodiff.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ir::Value;
using ir::Values;
using Build = std::function<Values(const Values&)>;
using Numbers = std::vector<double>;
using Rows = std::vector<OpRow>;

constexpr double inf = std::numeric_limits<double>::infinity(),
                 nan = std::numeric_limits<double>::quiet_NaN();
constexpr double bfloat16_tolerance = 3e-2;  // the built-in engine rounds once, XLA after each op
constexpr double float16_tolerance = bfloat16_tolerance / 8;  // it has three more bits
const Numbers float_edges{0,  -0.0, 1,  -1,  0.5, -2.5, 3,   1e-20, -1e-6,
                          20, -20,  80, -80, 200, -200, inf, -inf,  nan};

Numbers edges_of(DType dtype) {
  if (dtype == boolean) return {0, 1};
  if (dtype == uint8) return {0, 1, 127, 128, 255};
  if (dtype == int32) return {0, 1, -1, 2, 7, -7, 31, 32, 300, 2147483647, -2147483648.0};
  if (dtype == uint32) return {0, 1, 2, 7, 31, 32, 300, 2147483648.0, 4294967295.0};
  return float_edges;
}

Operand floats(const Shape& shape) { return {{float32, shape}}; }
Operand halves(const Shape& shape, DType dtype = bfloat16) { return {{dtype, shape}}; }
Operand indices(const Shape& shape, const Numbers& values) { return {{int32, shape}, values}; }
Operand edges(DType dtype) { return {{dtype, {std::ssize(edges_of(dtype))}}, edges_of(dtype)}; }

/// Two operands that pair every edge value with every other.
std::vector<Operand> edge_pairs(DType dtype) {
  const Numbers values = edges_of(dtype);
  Numbers slowly;
  for (const double value : values) slowly.insert(slowly.end(), values.size(), value);
  const ir::Type type{dtype, {std::ssize(slowly)}};
  return {{type, values}, {type, slowly}};
}

template <class Attributes>
Build op(const ir::OpWith<Attributes>& which, const Attributes& attributes = {}) {
  return [&which, attributes](const Values& x) { return x[0].graph().add(which, x, attributes); };
}

std::string name_of(const ir::Op* which) { return std::string(which->name); }

Build with_positive_first(const Build& build) {
  return [=](Values x) {
    x[0] = x[0] * x[0] + 0.5;
    return build(x);
  };
}

/// The gradient of half the squared result. Differentiating this row checks second derivatives.
Build gradient_of(const Build& build) {
  return [=](const Values& x) {
    const Values y = build(x);
    return ir::vjp(y, y, x);
  };
}

OpRow values_only(const std::string& name, const std::vector<Operand>& operands, const Build& build) {
  const DType dtype = operands.empty() ? float32 : operands[0].type.dtype;
  const double tolerance = dtype == bfloat16  ? bfloat16_tolerance
                           : dtype == float16 ? float16_tolerance
                                              : 2e-5;
  const std::string type = operands.empty() ? "" : " of " + to_string(operands[0].type);
  return {name + type, operands, build, false, tolerance};
}

Rows unary_rows() {
  Rows rows;
  for (const auto* which : {&ir::negate_op, &ir::abs_op, &ir::exp_op, &ir::expm1_op, &ir::log_op,
                            &ir::log1p_op, &ir::sqrt_op, &ir::rsqrt_op, &ir::tanh_op, &ir::sigmoid_op,
                            &ir::sin_op, &ir::cos_op, &ir::erf_op, &ir::relu_op, &ir::elu_op}) {
    const bool positive =
        which == &ir::log_op || which == &ir::log1p_op || which == &ir::sqrt_op || which == &ir::rsqrt_op;
    rows.push_back(
        {name_of(which), {floats({3, 11})}, positive ? with_positive_first(op(*which)) : op(*which)});
    rows.push_back(values_only(name_of(which), {edges(float32)}, op(*which)));
  }
  for (const auto* which : {&ir::floor_op, &ir::tanh_op, &ir::exp_op, &ir::relu_op, &ir::erf_op}) {
    for (const DType dtype : {bfloat16, float16})
      rows.push_back(values_only(name_of(which), {halves({37}, dtype)}, op(*which)));
  }
  rows.push_back(values_only("floor", {edges(float32)}, op(ir::floor_op)));
  for (const DType dtype : {int32, uint32}) {
    for (const auto* which : {&ir::negate_op, &ir::abs_op, &ir::not_op})
      rows.push_back(values_only(name_of(which), {edges(dtype)}, op(*which)));
  }
  rows.push_back(values_only("not", {edges(boolean)}, op(ir::not_op)));
  return rows;
}

Rows binary_rows() {
  Rows rows;
  const std::vector pair{floats({5, 7}), floats({5, 7})};
  for (const auto* which :
       {&ir::add_op, &ir::subtract_op, &ir::multiply_op, &ir::maximum_op, &ir::minimum_op})
    rows.push_back({name_of(which), pair, op(*which)});
  rows.push_back({"divide", pair, [](const Values& x) { return Values{x[0] / (x[1] * x[1] + 0.5)}; }});
  rows.push_back({"power", pair, with_positive_first(op(ir::power_op))});
  rows.push_back({"select", pair, [](const Values& x) { return Values{select(less(x[0], 0), x[0], x[1])}; }});
  rows.push_back(values_only("power", edge_pairs(float32), op(ir::power_op)));
  rows.push_back(values_only("multiply", {halves({37}), halves({37})}, op(ir::multiply_op)));
  for (const auto* which : {&ir::add_op, &ir::subtract_op, &ir::multiply_op, &ir::divide_op, &ir::maximum_op,
                            &ir::minimum_op, &ir::equal_op, &ir::less_op, &ir::less_equal_op}) {
    for (const DType dtype : {float32, int32, uint32})
      rows.push_back(values_only(name_of(which), edge_pairs(dtype), op(*which)));
  }
  for (const auto* which :
       {&ir::remainder_op, &ir::shift_right_op, &ir::hash_op, &ir::and_op, &ir::or_op, &ir::xor_op}) {
    for (const DType dtype : {int32, uint32}) {
      if (which != &ir::hash_op || dtype == uint32)
        rows.push_back(values_only(name_of(which), edge_pairs(dtype), op(*which)));
    }
  }
  for (const auto* which : {&ir::and_op, &ir::or_op, &ir::xor_op})
    rows.push_back(values_only(name_of(which), edge_pairs(boolean), op(*which)));
  return rows;
}

Rows type_rows() {
  Rows rows;
  const std::vector all{boolean, uint8, int32, uint32, bfloat16, float16, float32};
  for (const DType dtype : all) {
    rows.push_back(values_only("convert", {edges(dtype)}, [=](const Values& x) {
      Values converted;
      for (const DType to : all) converted.push_back(ir::convert(x[0], to));
      return converted;
    }));
    rows.push_back(values_only("constant", {edges(dtype)}, [=](const Values& x) {
      Values parts;
      for (const double value : edges_of(dtype)) parts.push_back(full(x[0].graph(), {dtype, {2}}, value));
      return Values{ir::concatenate(parts, 0), full(x[0].graph(), {dtype, {}}, 1)};
    }));
    rows.push_back(
        values_only("movement", {{{dtype, {5, 9}}, edges_of(dtype)}, indices({3}, {8, 0, 3})},
                    [](const Values& x) -> Values {
                      const Value picked = ir::apply(ir::gather_op, {ir::transpose(x[0], {1, 0}), x[1]});
                      const Value even = equal(iota(x[0].graph(), {uint32, {3, 5}}, 1), 2);
                      return {picked, ir::where(even, picked)};
                    }));
  }
  rows.push_back(values_only("iota", {floats({})}, [](const Values& x) -> Values {
    return {iota(x[0].graph(), {int32, {3, 200, 2}}, 1), iota(x[0].graph(), {uint32, {700}}, 0)};
  }));
  rows.push_back({"identity", {floats({3})}, op(ir::identity_op)});
  rows.push_back(values_only("stop_gradient", {floats({3})}, op(ir::stop_gradient_op)));
  return rows;
}

Rows movement_rows() {
  const Operand block = floats({3, 5, 7}), ids = indices({2, 3}, {4, 0, 4, 2, 1, 4}),
                wild = indices({5}, {-1, 5, 2, 2147483647, -2147483648.0});
  const ir::PadAttributes spaced{.low = {1, 0, 2}, .high = {0, 3, 1}, .step = {2, 1, 3}};
  const auto slice = [](const Ints& start, const Ints& stop, const Ints& step) {
    return op(ir::slice_op, {.start = start, .stop = stop, .step = step});
  };
  return {
      {"broadcast", {floats({3, 1})}, op(ir::broadcast_op, {.shape = {2, 3, 5, 7}, .axes = {1, 3}})},
      {"broadcast of a scalar", {floats({})}, op(ir::broadcast_op, {.shape = {9}, .axes = {}})},
      {"reshape", {block}, op(ir::reshape_op, {.shape = {21, 1, 5}})},
      {"transpose", {block}, op(ir::transpose_op, {.permutation = {2, 0, 1}})},
      {"reverse", {block}, op(ir::reverse_op, {.axes = {0, 2}})},
      {"slice", {block}, slice({1, 0, 1}, {3, 5, 7}, {1, 2, 4})},
      {"empty slice", {block}, slice({1, 2, 1}, {3, 2, 7}, {1, 1, 1})},
      {"pad", {block}, op(ir::pad_op, spaced)},
      {"concatenate", {block, floats({3, 0, 7}), floats({3, 1, 7})}, op(ir::concatenate_op, {.axis = 1})},
      {"gather", {floats({5, 3, 2}), ids}, op(ir::gather_op)},
      {"gather of elements", {floats({5}), ids}, op(ir::gather_op)},
      {"gather of one row", {floats({5, 3}), indices({}, {3})}, op(ir::gather_op)},
      values_only("gather out of range", {floats({5, 3}), wild}, op(ir::gather_op)),
      {"scatter_add", {floats({2, 3, 9}), ids}, op(ir::scatter_add_op, {.rows = 6})},
      values_only("scatter_add", {halves({2, 3, 9}), ids}, op(ir::scatter_add_op, {.rows = 6})),
      values_only("scatter_add of mostly padding",
                  {floats({3, 1400, 2}), indices({3, 1400}, {0, 0, 3, 0, -1, 1, 0})},
                  [](const Values& x) {
                    return op(ir::scatter_add_op, {.rows = 5})({x[0] / 64, x[1]});
                  }),
      values_only("scatter_add out of range", {floats({5, 3}), wild}, op(ir::scatter_add_op, {.rows = 5})),
      values_only("scatter", {floats({6, 3}), indices({4}, {5, -1, 2, 6}), floats({4, 3})},
                  op(ir::scatter_op)),
  };
}

Rows reduction_rows() {
  Rows rows;
  const auto over = [](const ir::AxesOp& which, const Ints& axes) { return op(which, {axes}); };
  for (const auto* which : {&ir::reduce_sum_op, &ir::reduce_max_op, &ir::reduce_min_op}) {
    for (const Ints& axes : {Ints{1}, Ints{0, 2}, Ints{0, 1, 2}}) {
      rows.push_back({name_of(which) + " over " + to_string(axes), {floats({3, 5, 7})}, over(*which, axes)});
    }
    rows.push_back(values_only(name_of(which), {{{float32, {9, 2}}, float_edges}}, over(*which, {1})));
    rows.push_back(values_only(name_of(which), {{{float32, {40, 18}}, float_edges}}, over(*which, {0})));
    rows.push_back(values_only(name_of(which), {{{float32, {2, 90}}, float_edges}}, over(*which, {1})));
    rows.push_back(values_only(name_of(which), {{{int32, {4, 3}}, edges_of(int32)}}, over(*which, {1})));
    rows.push_back(values_only(name_of(which), {floats({3, 0})}, over(*which, {1})));
  }
  rows.push_back(values_only("reduce_sum", {{{bfloat16, {2, 3000}}, {1}}}, over(ir::reduce_sum_op, {1})));
  rows.push_back(values_only("argmax", {floats({3, 5, 7})}, over(ir::argmax_op, {1})));
  rows.push_back(values_only("argmax", {{{float32, {3, 3}}, {1, 4, 4, 1, nan, inf, -inf, -inf, -inf}}},
                             over(ir::argmax_op, {1})));
  rows.push_back(values_only("argsort", {floats({3, 5, 37})}, op(ir::argsort_op)));
  rows.push_back(
      values_only("argsort", {{{float32, {2, 40}}, {1, nan, 0.0, inf, -0.0, 1, -inf}}}, op(ir::argsort_op)));
  rows.push_back(values_only("argsort", {{{bfloat16, {9}}, {2, -1, 0.5, 2}}}, op(ir::argsort_op)));
  rows.push_back(values_only("argsort", {indices({2, 5}, {3, -1, 3, 0})}, op(ir::argsort_op)));
  rows.push_back(values_only("argsort", {{{uint32, {4}}, {4e9, 1, 3e9, 2}}}, op(ir::argsort_op)));
  rows.push_back(values_only("argsort", {floats({3, 0})}, op(ir::argsort_op)));
  for (const auto* which : {&ir::softmax_op, &ir::log_softmax_op}) {
    rows.push_back({name_of(which), {floats({3, 5, 7})}, over(*which, {1})});
    rows.push_back(
        values_only(name_of(which), {{{float32, {1, 4}}, {1000, 999, -inf, 990}}}, over(*which, {1})));
  }
  return rows;
}

Rows product_rows() {
  Rows rows;
  for (const bool flip_a : {false, true}) {
    for (const bool flip_b : {false, true}) {
      const Build product = op(ir::matmul_op, {.transpose_a = flip_a, .transpose_b = flip_b});
      const Shape a = flip_a ? Shape{7, 5} : Shape{5, 7}, b = flip_b ? Shape{19, 7} : Shape{7, 19};
      const std::string name = "matmul " + to_string(a) + to_string(b);
      rows.push_back({name, {floats(a), floats(b)}, product});
      rows.push_back(
          {"stacked " + name, {floats(joined(Shape{3}, a)), floats(joined(Shape{3}, b))}, product});
    }
  }
  const Build plain = op(ir::matmul_op, {.transpose_a = false, .transpose_b = false});
  rows.push_back({"matmul of one column", {floats({9, 4}), floats({4, 1})}, plain});
  rows.push_back({"matmul of no depth", {floats({3, 0}), floats({0, 2})}, plain});
  for (const DType dtype : {bfloat16, float16})
    rows.push_back(values_only("matmul", {halves({5, 33}, dtype), halves({33, 7}, dtype)}, plain));
  return rows;
}

Build conv(const Ints& strides, const Ints& low, const Ints& high, const Ints& dilations, int groups = 1) {
  return op(ir::conv_op,
            {.strides = strides, .low = low, .high = high, .dilations = dilations, .groups = groups});
}

Rows convolution_rows() {
  const Build same = conv({1, 1}, {1, 1}, {1, 1}, {1, 1}), strided = conv({2, 3}, {0, 2}, {1, 0}, {1, 1});
  const Build grouped = conv({2, 1}, {1, 0}, {0, 2}, {1, 2}, 2), line = conv({3}, {4}, {0}, {2});
  return {
      {"conv", {floats({2, 6, 5, 3}), floats({3, 3, 3, 4})}, same},
      {"strided conv", {floats({2, 8, 9, 3}), floats({3, 2, 3, 5})}, strided},
      {"grouped, dilated conv", {floats({3, 7, 6, 4}), floats({2, 3, 2, 6})}, grouped},
      {"depthwise conv",
       {floats({2, 5, 5, 3}), floats({3, 3, 1, 6})},
       conv({1, 1}, {0, 0}, {0, 0}, {1, 1}, 3)},
      {"conv in one axis", {floats({2, 13, 3}), floats({2, 3, 4})}, line},
      {"thin conv", {floats({2, 8, 9, 2}), floats({3, 2, 2, 8})}, conv({2, 1}, {0, 2}, {1, 0}, {1, 3})},
      {"conv in three axes",
       {floats({2, 4, 5, 4, 2}), floats({2, 3, 2, 2, 3})},
       conv({1, 2, 1}, {0, 1, 1}, {1, 1, 0}, {2, 1, 1})},
      {"gradient of a strided conv", {floats({2, 8, 9, 3}), floats({3, 2, 3, 5})}, gradient_of(strided)},
      {"gradient of a grouped conv", {floats({3, 7, 6, 4}), floats({2, 3, 2, 6})}, gradient_of(grouped)},
      values_only("gradient of a conv", {halves({2, 6, 5, 3}), halves({3, 3, 3, 4})}, gradient_of(same)),
      values_only("gradient of a conv", {halves({2, 6, 5, 3}, float16), halves({3, 3, 3, 4}, float16)},
                  gradient_of(same)),
  };
}

Rows depthwise_rows() {
  const Build same = conv({1, 1}, {1, 1}, {1, 1}, {1, 1}, 8);
  return {
      {"depthwise", {floats({2, 6, 9, 8}), floats({3, 3, 1, 8})}, same},
      {"strided depthwise",
       {floats({3, 8, 10, 6}), floats({3, 5, 1, 6})},
       conv({2, 2}, {0, 1}, {1, 2}, {1, 1}, 6)},
      {"dilated depthwise",
       {floats({2, 9, 17, 5}), floats({2, 3, 1, 5})},
       conv({1, 3}, {4, 0}, {0, 1}, {3, 2}, 5)},
      {"depthwise in one axis", {floats({2, 13, 4}), floats({4, 1, 4})}, conv({1}, {3}, {0}, {1}, 4)},
      values_only("gradient of a depthwise", {halves({2, 6, 9, 8}), halves({3, 3, 1, 8})}, gradient_of(same)),
      values_only("gradient of a depthwise", {halves({2, 6, 9, 8}, float16), halves({3, 3, 1, 8}, float16)},
                  gradient_of(same)),
  };
}

Rows pool_rows() {
  const auto pool = [](const Ints& window, const Ints& strides, const Ints& low, const Ints& high) {
    return op(ir::max_pool_op, {.window = window, .strides = strides, .low = low, .high = high});
  };
  const Build halving = pool({2, 2}, {2, 2}, {0, 0}, {0, 0}),
              overlapping = pool({3, 2}, {2, 1}, {1, 0}, {1, 1});
  const Operand ties{{float32, {2, 5, 6, 3}}, {-1, -1, -2, -1, -3}};
  return {
      {"max_pool", {floats({2, 5, 6, 3})}, halving},
      {"overlapping max_pool", {floats({2, 5, 6, 3})}, overlapping},
      {"gradient of an overlapping max_pool", {floats({2, 5, 6, 3})}, gradient_of(overlapping)},
      {"max_pool in one axis", {floats({2, 11, 3})}, pool({2}, {3}, {0}, {1})},
      {"max_pool in three axes", {floats({1, 4, 5, 4, 2})}, pool({2, 3, 2}, {2, 2, 1}, {0, 1, 0}, {0, 1, 1})},
      values_only("max_pool", {{{float32, {1, 4, 6, 3}}, float_edges}}, halving),
      values_only("gradient of a max_pool with ties", {ties}, gradient_of(halving)),
      values_only("gradient of an overlapping max_pool with ties", {ties}, gradient_of(overlapping)),
      values_only("gradient of a max_pool", {halves({1, 4, 6, 3})}, gradient_of(halving)),
      values_only("gradient of a max_pool", {halves({1, 4, 6, 3}, float16)}, gradient_of(halving)),
  };
}

Rows average_pool_rows() {
  const auto pool = [](const Ints& window, const Ints& strides, const Ints& low, const Ints& high) {
    return op(ir::average_pool_op, {.window = window, .strides = strides, .low = low, .high = high});
  };
  const Build halving = pool({2, 2}, {2, 2}, {0, 0}, {0, 0}),
              overlapping = pool({3, 2}, {2, 1}, {1, 0}, {2, 1});
  return {
      {"average_pool", {floats({2, 5, 6, 3})}, halving},
      {"overlapping average_pool", {floats({2, 5, 4, 83})}, overlapping},
      {"gradient of an average_pool", {floats({2, 5, 6, 3})}, gradient_of(overlapping)},
      {"average_pool with gaps", {floats({2, 11, 3})}, pool({2}, {3}, {0}, {1})},
      {"average_pool in three axes",
       {floats({2, 4, 5, 4, 2})},
       pool({2, 3, 2}, {2, 1, 1}, {0, 1, 0}, {0, 1, 1})},
      values_only("average_pool", {{{float16, {1, 2, 2, 1}}, {60000}}}, halving),
      values_only("gradient of an average_pool", {halves({1, 4, 6, 3})}, gradient_of(overlapping)),
  };
}

Rows cumulative_rows() {
  Rows rows;
  for (const auto* which : {&ir::cumsum_op, &ir::cumprod_op}) {
    const auto along = [&](std::int64_t axis) { return op(*which, {{axis}}); };
    rows.insert(rows.end(), {{name_of(which) + " of the first axis", {floats({3, 260})}, along(0)},
                             {name_of(which) + " of the middle axis", {floats({2, 7, 3})}, along(1)},
                             {name_of(which) + " of the last axis", {floats({3, 6})}, along(1)},
                             values_only(name_of(which), {edges(int32)}, along(0)),
                             values_only(name_of(which), {edges(uint32)}, along(0)),
                             values_only(name_of(which), {floats({3, 0})}, along(1))});
  }
  const Operand with_zeros{{float32, {2, 5}}, {2, 0, 3, -1, 0.5, 1.5, -2, 0, 0, 3}};
  rows.push_back({"cumprod with zeros", {with_zeros}, op(ir::cumprod_op, {{1}})});
  rows.push_back({"gradient of a cumprod with zeros", {with_zeros}, gradient_of(op(ir::cumprod_op, {{1}}))});
  rows.push_back(
      values_only("cumsum", {{{float32, {2, 3}}, {1, inf, -inf, 2, nan, 3}}}, op(ir::cumsum_op, {{1}})));
  rows.push_back(values_only("cumsum", {{{bfloat16, {3000}}, {1}}}, op(ir::cumsum_op, {{0}})));
  return rows;
}

/// The lengths take each radix of the built-in engine, and its convolution.
Rows fft_rows() {
  Rows rows;
  for (const Shape& shape : {Shape{1}, Shape{11, 8}, Shape{2, 3, 15}, Shape{3, 7}}) {
    rows.push_back({"fft of " + to_string(shape), {floats(shape), floats(shape)}, op(ir::fft_op)});
  }
  for (const Shape& shape : {Shape{3600}, Shape{9, 1009}})
    rows.push_back(values_only("fft", {floats(shape), floats(shape)}, op(ir::fft_op)));
  return rows;
}

/// (weights, state, sequence), with an integer carry beside the state.
Build recurrence(bool reverse, bool across_replicas = false) {
  return [=](const Values& x) {
    ir::Graph step;
    const Values p = step.add_parameters({x[0].type(), x[1].type(), {int32, {}}, x[1].type()});
    const Value mixed = ir::matmul(p[1], p[0]) * 0.3 + p[3];
    const Value state = ir::tanh(across_replicas ? ir::all_reduce({mixed})[0] * 0.3 : mixed);
    step.results = {state, p[2] + 2, state * p[3], p[2]};
    return ir::scan(step, {x[0]}, {x[1], full(x[0].graph(), {int32, {}}, 1)}, {x[2]}, x[2].dim(0), reverse);
  };
}

/// (factor, two carries that change places, count).
Values swapping_loop(const Values& x) {
  const auto body = std::make_shared<ir::Graph>();
  const Values p = body->add_parameters(ir::types_of(subvector(x, 0, 3)));
  body->results = {p[2], p[1] * p[0] + 1};
  return ir::repeat(body, x[3], {x[0]}, {x[1], x[2]});
}

/// (value, limit). Doubles the value until its sum of squares reaches the limit, which later replicas do
/// sooner.
Values doubling_loop(const Values& x) {
  const auto goes_on = [](Value value, Value limit) {
    const Value replica = value.graph().add(ir::replica_id_op, {})[0];
    return less(sum(value * value, {0}) * convert(replica * 4 + 1, float32), limit);
  };
  const auto body = std::make_shared<ir::Graph>();
  const Values p = body->add_parameters({x[1].type(), {boolean, {}}, x[0].type()});
  body->results = {goes_on(p[2] * 2, p[0]), p[2] * 2};
  return x[0].graph().add(ir::while_op, {x[1], goes_on(x[0], x[1]), x[0]},
                          {.body = body, .constants = 1, .carries = 2});
}

OpRow while_row(double limit) {
  return values_only("while", {{{float32, {2}}, {1, -2}}, {{float32, {}}, {limit}}}, doubling_loop);
}

Values nested_scans(const Values& x) {
  ir::Graph step;
  const Values p = step.add_parameters({x[0].type(), x[1].type(), {float32, subvector(x[2].shape(), 1)}});
  const Values inner = recurrence(true)(p);
  step.results = {inner[0], inner[2]};
  return ir::scan(step, {x[0]}, {x[1]}, {x[2]}, x[2].dim(0));
}

Rows loop_rows() {
  const Operand weights = floats({3, 3}), state = floats({2, 3});
  Rows rows{{"scan", {weights, state, floats({5, 2, 3})}, recurrence(false)},
            {"reversed scan", {weights, state, floats({5, 2, 3})}, recurrence(true)},
            {"scan of no steps", {weights, state, floats({0, 2, 3})}, recurrence(false)},
            {"nested scans", {weights, state, floats({2, 3, 2, 3})}, nested_scans},
            while_row(0),
            while_row(1000)};
  for (const double count : {-1, 0, 5}) {
    rows.push_back(values_only("repeat", {state, state, state, indices({}, {count})}, swapping_loop));
  }
  return rows;
}

/// (x, scale, offset). The last row is padding. Only y has a gradient.
Build batch_norm(std::int64_t axis, int replicas, bool statistics) {
  return [=](const Values& x) {
    ir::Graph& graph = x[0].graph();
    const std::int64_t rows = x[0].dim(0), count = x[0].type().size() / x[0].dim(axis) / rows * (rows - 1);
    const Value real = less(iota(graph, {int32, {rows}}, 0), static_cast<double>(rows - 1));
    const Values results =
        graph.add(ir::batch_norm_op,
                  {x[0], x[1], x[2], real, full(graph, {float32, {}}, static_cast<double>(count * replicas))},
                  {.moments = {.axis = axis, .synchronized = replicas > 1}, .epsilon = 1e-3});
    return statistics ? results : Values{ir::slice_axis(results[0], 0, 0, rows - 1)};
  };
}

/// Three rows of `steps` steps. The recurrent kernel is scaled so that rounding errors do not grow.
OpRow recurrence_row(const ir::RecurrentOp& cell, std::int64_t units, std::int64_t steps, bool sequences,
                     bool masked, DType dtype = float32) {
  const std::int64_t width = (cell == ir::lstm_op ? 4 : 3) * units;
  std::vector operands{floats({3, steps, 2}), floats({2, width}), floats({units, width}),
                       floats(cell == ir::lstm_op ? Shape{width} : Shape{2, width}), floats({3, units})};
  if (cell == ir::lstm_op) operands.push_back(floats({3, units}));
  if (masked) operands.push_back({{boolean, {3, steps}}, {0, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0}});
  const Build build = [=, &cell](Values x) {
    x[2] = x[2] * (1 / std::sqrt(static_cast<double>(units)));
    for (Value& value : x) value = value.dtype() == boolean ? value : convert(value, dtype);
    Values results = op(cell, {sequences})(x);
    for (Value& result : results) result = convert(result, float32);
    return results;
  };
  return {fmt::format("{} of {} {} units{}{}", cell.name, units, to_string(dtype),
                      sequences ? ", with sequences" : "", masked ? ", masked" : ""),
          operands, build, true, dtype == float32 ? 1e-4 : 2 * bfloat16_tolerance};
}

/// Two layers side by side, as in a Bidirectional, which share their launches on a GPU.
OpRow twice(OpRow row) {
  const std::int64_t count = std::ssize(row.operands);
  row.name += ", twice";
  row.operands = joined(row.operands, row.operands);
  row.build = [count, one = row.build](const Values& x) {
    return joined(one(subvector(x, 0, count)), one(subvector(x, count)));
  };
  return row;
}

/// On a GPU, the wider ones keep weights in shared memory, and the widest spread over a cluster of blocks.
Rows recurrence_rows() {
  Rows rows;
  for (const ir::RecurrentOp* cell : {&ir::lstm_op, &ir::gru_op}) {
    rows.insert(rows.end(),
                {recurrence_row(*cell, 5, 4, true, true), recurrence_row(*cell, 5, 4, false, false),
                 twice(recurrence_row(*cell, 32, 11, true, true)),
                 recurrence_row(*cell, 140, 3, false, false), recurrence_row(*cell, 250, 5, true, false)});
  }
  rows.push_back(recurrence_row(ir::lstm_op, 24, 3, true, false, bfloat16));
  rows.push_back(recurrence_row(ir::gru_op, 24, 3, true, false, float16));
  rows.push_back(recurrence_row(ir::gru_op, 20, 6, true, false));
  rows.back().differentiable = false;  // as in prediction, which keeps nothing for a gradient
  return rows;
}

/// 16-bit attention, which a GPU gives to cuDNN, and its gradients. A mask may follow the three operands.
OpRow half_attention_row(const std::string& name, std::int64_t keys, const std::vector<Operand>& mask,
                         bool causal, DType dtype = bfloat16, bool zeroes_masked = false) {
  const Build build = [=](const Values& given) {
    const Values heads = subvector(given, 0, 3);
    Values x = given;
    const ir::Type positions{int32, {1, 1, keys, x[0].dim(1)}};
    if (causal)
      x.push_back(
          binary(ir::less_equal_op, iota(x[0].graph(), positions, 2), iota(x[0].graph(), positions, 3)));
    const Values y = op(ir::attention_op, {.scale = 0.125, .zeroes_masked = zeroes_masked})(x);
    return joined(y, ir::vjp(y, y, heads));
  };
  const Operand key = halves({2, keys, 3, 16}, dtype);
  OpRow row = values_only(name, joined(std::vector{halves({2, 12, 3, 16}, dtype), key, key}, mask), build);
  row.tolerance *= 2;
  return row;
}

Rows layer_rows() {
  const std::vector<Operand> padding{
      {{boolean, {2, 1, 10, 12}}, {1, 0, 1, 0, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0}}};
  return {
      half_attention_row("attention", 9, {}, false),
      half_attention_row("causal attention", 12, {}, true),
      half_attention_row("masked attention", 10, padding, false),
      half_attention_row("masked attention", 10, padding, false, float16),
      half_attention_row("attention that zeroes masked weights", 10, padding, false, bfloat16, true),
      {"attention",
       {floats({2, 3, 2, 4}), floats({2, 5, 2, 4}), floats({2, 5, 2, 3})},
       op(ir::attention_op, {.scale = 0.5}),
       true,
       1e-4},
      {"attention with a mask that hides every key from one query",
       {floats({2, 3, 2, 4}),
        floats({2, 5, 2, 4}),
        floats({2, 5, 2, 3}),
        {{boolean, {2, 1, 5, 3}}, {1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1}}},
       op(ir::attention_op, {.scale = 0.5}),
       true,
       1e-4},
      {"attention with a shared bias, and zeros for a query without keys",
       {floats({2, 3, 2, 4}),
        floats({2, 5, 2, 4}),
        floats({2, 5, 2, 3}),
        {{boolean, {2, 1, 5, 3}}, {1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1}},
        floats({1, 2, 3, 5})},
       op(ir::attention_op, {.scale = 0.5, .masked_score = -1, .zeroes_masked = true}),
       true,
       1e-4},
      {"attention with a bias and dropout",
       {floats({2, 3, 2, 4}),
        floats({2, 5, 2, 4}),
        floats({2, 5, 2, 3}),
        floats({2, 1, 3, 5}),
        {{uint32, {3}}, {7, 11, 60}}},
       op(ir::attention_op, {.scale = 0.5, .dropped_below = 1 << 22, .kept_scale = 1.25}),
       true,
       1e-4},
      {"layer_norm",
       {floats({2, 3, 19}), floats({19}), floats({19})},
       op(ir::layer_norm_op, {.epsilon = 0.01}),
       true,
       1e-4},
      {"layer_norm_gradient",
       {floats({3, 5}), floats({5}), floats({3, 5})},
       op(ir::layer_norm_gradient_op, {.epsilon = 0.01}),
       true,
       1e-4},
      {"layer_norm without centering",
       {floats({3, 5}), floats({5}), floats({5})},
       op(ir::layer_norm_op, {.epsilon = 0.01, .centers = false}),
       true,
       1e-4},
      {"batch_norm", {floats({4, 3, 2, 5}), floats({5}), floats({5})}, batch_norm(3, 1, false)},
      {"batch_norm of an inner axis", {floats({4, 3, 5}), floats({3}), floats({3})}, batch_norm(1, 1, false)},
      values_only("batch_norm", {floats({4, 5}), floats({5}), floats({5})}, batch_norm(1, 1, true)),
      values_only("batch_norm", {halves({4, 5}), floats({5}), floats({5})}, batch_norm(1, 1, true)),
  };
}

/// The last row is padding, and its numbers are not finite.
Build moments(double offset) {
  return [=](const Values& x) {
    ir::Graph& graph = x[0].graph();
    const std::int64_t rows = x[0].dim(0), count = x[0].type().size() / x[0].dim(-1) / rows * (rows - 1);
    const Value real = less(iota(graph, {int32, {rows}}, 0), static_cast<double>(rows - 1));
    const Value padded = select(broadcast(real, x[0].shape(), {0}), x[0] + offset, full_like(x[0], nan));
    return graph.add(ir::moments_op, {padded, real, full(graph, {float32, {}}, static_cast<double>(count))},
                     {.axis = x[0].rank() - 1, .synchronized = false});
  };
}

/// With enough pixels for a GPU's kernels.
Rows moments_rows() {
  Rows rows{values_only("moments", {floats({5, 40, 13, 8})}, moments(1)),
            values_only("moments", {floats({3, 200, 150})}, moments(1)),
            values_only("moments", {floats({6, 30, 30, 1})}, moments(1)),
            values_only("moments", {halves({600, 12})}, moments(0)),
            values_only("moments", {halves({600, 12}, float16)}, moments(0)),
            values_only("moments far from zero", {floats({700, 3})}, moments(1000))};
  rows.back().tolerance = 1e-4;
  return rows;
}

Rows collective_rows(int replicas) {
  const Operand mirrored_scale{{float32, {5}}, {0.5, -1, 2}};
  const Build gather = op(ir::all_gather_op, {.replicas = replicas});
  return {
      values_only("replica_id", {floats({})},
                  [](const Values& x) { return x[0].graph().add(ir::replica_id_op, {}); }),
      {"all_reduce", {floats({3, 7}), floats({}), {{int32, {4}}}, floats({0})}, op(ir::all_reduce_op)},
      values_only("all_reduce", {halves({9})}, op(ir::all_reduce_op)),
      values_only("all_reduce", {halves({9}, float16)}, op(ir::all_reduce_op)),
      {"all_gather", {floats({2, 3})}, gather},
      {"all_gather of a scalar", {floats({})}, gather},
      values_only("all_gather", {{{boolean, {5}}}}, gather),
      {"all_reduce in a scan", {floats({3, 3}), floats({2, 3}), floats({4, 2, 3})}, recurrence(false, true)},
      while_row(30),
      {"synchronized batch_norm",
       {floats({3, 2, 5}), mirrored_scale, floats({5})},
       batch_norm(2, replicas, false)},
      values_only("synchronized batch_norm", {floats({3, 200, 5}), mirrored_scale, floats({5})},
                  batch_norm(2, replicas, true)),
  };
}

/// Floats lie on a grid over (-2, 2) that misses zero and the next operand's grid, so that a small step
/// crosses no kink.
Numbers separated_values(const ir::Type& type, std::size_t position, unsigned seed) {
  Numbers values(type.size());
  std::iota(values.begin(), values.end(), 0);
  std::shuffle(values.begin(), values.end(), std::mt19937(seed));
  const double half = std::ceil(static_cast<double>(values.size()) / 2),
               phase = position % 2 == 0 ? 0.3 : 0.7;
  for (double& value : values) {
    value = is_floating(type.dtype) ? (value - half + phase) * 2 / half
                                    : std::fmod(value, type.dtype == boolean ? 2 : 256);
  }
  return values;
}

template <class T>
Tensor tensor_of(const Numbers& values, const Shape& shape) {
  std::vector<T> elements(element_count(shape));
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<T>(values[i % values.size()]);
  return {std::move(elements), shape};
}

Values only_float32(Values values) {
  std::erase_if(values, [](Value value) { return value.dtype() != float32; });
  return values;
}

}  // namespace

std::vector<OpFamily> op_table(int replicas) {
  return {{"unary", unary_rows()},
          {"binary", binary_rows()},
          {"types", type_rows()},
          {"movement", movement_rows()},
          {"reductions", reduction_rows()},
          {"cumulative", cumulative_rows()},
          {"fft", fft_rows()},
          {"products", product_rows()},
          {"convolutions", convolution_rows()},
          {"depthwise", depthwise_rows()},
          {"pools", pool_rows()},
          {"average_pools", average_pool_rows()},
          {"loops", loop_rows()},
          {"recurrences", recurrence_rows()},
          {"moments", moments_rows()},
          {"layers", layer_rows()},
          {"collectives", collective_rows(replicas), replicas}};
}

void append_row(ir::Graph& graph, const OpRow& row) {
  graph.scope = row.name;
  Values operands;
  for (const Operand& operand : row.operands) operands.push_back(graph.add_parameter(operand.type));
  const Values results = row.build(operands);
  graph.results = joined(graph.results, results);
  if (!row.differentiable) return;
  const Values outputs = only_float32(results), sources = only_float32(operands);
  const Values gradients = ir::vjp(outputs, graph.add_parameters(ir::types_of(outputs)), sources);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    graph.results.push_back(gradients[i] ? gradients[i] : full_like(sources[i], 0));
  }
}

::testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, const OpRow& row) {
  if (!is_floating(expected.dtype())) return close(actual, expected);
  // Accelerators approximate transcendental functions more coarsely than CPUs do.
  const bool on_cpu = actual.device().name().find("CPU:") != std::string::npos;
  const double tolerance = on_cpu ? row.tolerance : std::max(row.tolerance, 1e-3);
  const std::vector<float> a = actual.to_vector(), e = expected.to_vector();
  const double squares = std::inner_product(e.begin(), e.end(), e.begin(), 0.0);
  const double typical = row.operands[0].values.empty() ? std::sqrt(squares / std::ssize(e)) : 1e-30;
  for (std::size_t i = 0; i < e.size(); ++i) {
    if (a[i] == e[i] || (std::isnan(a[i]) && std::isnan(e[i]))) continue;
    if (std::isfinite(e[i]) && std::abs(a[i] - e[i]) <= tolerance * (std::abs(e[i]) + typical)) continue;
    return ::testing::AssertionFailure()
           << "element " << i << " is " << a[i] << ", but " << e[i] << " on the built-in engine";
  }
  return ::testing::AssertionSuccess();
}

Tensor make_argument(const OpRow& row, std::size_t position, const ir::Type& type, unsigned seed) {
  const bool given = position < row.operands.size() && !row.operands[position].values.empty();
  const Numbers values = given ? row.operands[position].values : separated_values(type, position, seed);
  if (type.dtype == int32) return tensor_of<std::int32_t>(values, type.shape);
  if (type.dtype == uint32) return tensor_of<std::uint32_t>(values, type.shape);
  return cast(tensor_of<float>(values, type.shape), type.dtype);
}

}  // namespace octavo::testing
