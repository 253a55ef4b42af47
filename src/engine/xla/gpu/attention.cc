#include "engine/xla/gpu/attention.h"

#include <algorithm>

#include "engine/xla/gpu/passes.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::xla {
namespace {

using ir::Value;
using ir::Values;

/// Where an axis of a node's operand is in its result, or -1 if the node does more than move it.
std::int64_t moved_axis(const ir::Node& node, std::int64_t axis) {
  const auto index_in = [&](const Ints& axes) { return std::ranges::find(axes, axis) - axes.begin(); };
  if (node.inputs[0].dim(axis) == 1) return -1;
  if (node.is(ir::broadcast_op)) return node.as(ir::broadcast_op)->axes[axis];
  if (node.is(ir::transpose_op)) return index_in(node.as(ir::transpose_op)->permutation);
  const Shape &from = node.inputs[0].shape(), &to = node.types[0].shape;
  const Ints before = long_axes(from), after = long_axes(to);
  const auto same_size = [&](std::int64_t a, std::int64_t b) { return from[a] == to[b]; };
  return std::ranges::equal(before, after, same_size) ? after[index_in(before)] : -1;
}

/// {a} if each element is its own position along axis a, {a, b} if it says whether its position along a is at
/// most that along b, and otherwise nothing.
Ints position_axes(Value x) {
  const ir::Node& node = *x.node;
  if (node.is(ir::iota_op)) return x.dtype() == int32 ? Ints{node.as(ir::iota_op)->axis} : Ints{};
  if (node.is(ir::less_equal_op)) {
    const Ints left = position_axes(node.inputs[0]), right = position_axes(node.inputs[1]);
    return left.size() == 1 && right.size() == 1 ? joined(left, right) : Ints{};
  }
  if (!node.is(ir::broadcast_op) && !node.is(ir::transpose_op) && !node.is(ir::reshape_op)) return {};
  Ints axes = position_axes(node.inputs[0]);
  for (std::int64_t& axis : axes) axis = moved_axis(node, axis);
  return std::ranges::count(axes, -1) > 0 ? Ints{} : axes;
}

/// The operands of an attention, as cuDNN takes them.
struct Operands {
  Operands(const ir::AttentionOperands& x, const ir::AttentionAttributes& given)
      : heads{x.query, x.key, x.value} {
    const bool causal = x.mask && position_axes(x.mask) == Ints{2, 3} && x.mask.dim(2) == x.mask.dim(3);
    attributes = {.scale = given.scale, .causal = causal};
    if (!x.mask || causal) return;
    // A query without keys averages the values. So does a query of zeros that sees all keys, and then no huge
    // bias swamps the logarithm that the gradient needs.
    const Value mask = transpose(x.mask, {0, 1, 3, 2});
    const Value sees_some = greater(reduce(ir::reduce_max_op, convert(mask, int32), {3}, true), 0);
    const Value visible = binary(ir::or_op, mask, ir::apply(ir::not_op, {sees_some}));
    const double hidden_score = x.query.dtype() == float16 ? -0x1p15 : -0x1p40;  // it must be finite
    const Value zeros = full(mask.graph(), {x.query.dtype(), mask.shape()}, 0);
    bias = {select(visible, zeros, full_like(zeros, hidden_score))};
    has_keys = transpose(sees_some, {0, 2, 1, 3});
    heads[0] = where(has_keys, heads[0]);
    zeroes_masked = given.zeroes_masked;
  }

  /// The result, or its cotangent, for the queries that get one.
  Value counted(Value result) const { return zeroes_masked ? where(has_keys, result) : result; }

  Values attend(bool saves) const {
    return heads[0].graph().add(flash_attention_op, joined(heads, bias),
                                {attributes.scale, attributes.causal, saves});
  }

  Values heads, bias;
  Value has_keys;
  bool zeroes_masked = false;
  FlashAttentionAttributes attributes;
};

bool suits_cudnn(const ir::AttentionOperands& x, const ir::AttentionAttributes& attributes, const Gpu& gpu) {
  // A bias may hide all keys of a query, and would then swamp the logarithm that the gradient needs.
  if (x.bias || attributes.differentiates_bias) return false;
  if (x.draw) return false;  // cuDNN would drop other weights than the other engines do
  constexpr double highest_hiding_score = -1e4;
  if (attributes.masked_score > highest_hiding_score) return false;
  const std::int64_t width = x.query.dim(3), queries = x.query.dim(1), keys = x.key.dim(1);
  const bool has_16_bits = x.query.dtype() == bfloat16 || x.query.dtype() == float16;
  return gpu.has_flash_attention && gpu.compute_capability >= 80 && has_16_bits &&
         x.query.type().size() > 0 && width % 8 == 0 && width <= 128 && x.value.dim(3) == width &&
         queries > 1 && keys > 1 && (!x.mask || (queries % 2 == 0 && keys % 2 == 0));
}

/// `simplify` merges its forward pass with the first.
Values gradients(const Operands& operands, Value cotangent) {
  const Values forward = operands.attend(true);
  const Values inputs = joined(operands.heads, Values{forward[1], operands.counted(cotangent)}, operands.bias,
                               Values{forward[0]});
  Values results = cotangent.graph().add(flash_attention_gradient_op, inputs, operands.attributes);
  if (operands.has_keys) results[0] = where(operands.has_keys, results[0]);
  return results;
}

ir::Types forward_type(const ir::Types& x, const FlashAttentionAttributes& attributes) {
  const Shape& query = x[0].shape;
  const ir::Type logarithms{float32, {query[0], query[2], query[1]}};
  return attributes.saves ? ir::Types{x[0], logarithms} : ir::Types{x[0]};
}

ir::Types backward_type(const ir::Types& x, const FlashAttentionAttributes&) { return subvector(x, 0, 3); }

}  // namespace

constinit const ir::OpWith<FlashAttentionAttributes> flash_attention_op({.name = "flash_attention",
                                                                         .operands = {3, 4},
                                                                         .infer = forward_type});

constinit const ir::OpWith<FlashAttentionAttributes> flash_attention_gradient_op(
    {.name = "flash_attention_gradient", .operands = {6, 7}, .infer = backward_type});

ir::Body use_flash_attention(const ir::Graph& graph, const Gpu& gpu) {
  return rewrite(graph, [&](const ir::Node& node, ir::Rewriter& to) -> std::optional<Values> {
    const bool is_forward = node.is(ir::attention_op);
    if (!is_forward && !node.is(ir::attention_gradient_op)) return std::nullopt;
    const ir::AttentionOperands x(*node.op, to[node.inputs]);
    const auto& attributes = node.attributes.get<ir::AttentionAttributes>();
    if (!suits_cudnn(x, attributes, gpu)) return std::nullopt;
    const Operands operands(x, attributes);
    if (!is_forward) return gradients(operands, x.cotangent);
    return Values{operands.counted(operands.attend(has_gradient_node(node, ir::attention_gradient_op))[0])};
  });
}

}  // namespace octavo::xla
