// attention takes (query, key, value) as (batch, steps, heads, width), perhaps a boolean mask of shape
// (batch or 1, heads or 1, keys, queries), and perhaps a float32 bias of shape (batch or 1, heads or 1,
// queries, keys). A score is scaled, gets its bias and, if it is masked, is replaced by `masked_score`. So a
// query without keys averages the values, unless the op `zeroes_masked` weights after the softmax. A last
// operand may be a draw (ir/random_bits.h), for dropout of the weights as (batch, heads, queries, keys).
//
// attention_gradient takes the same operands and then the cotangent, and gives the first three's cotangents.
// If it `differentiates_bias`, it also gives that of the bias, for each row and head.

#include "ir/build.h"
#include "ir/random_bits.h"

namespace octavo::ir {
namespace {

Shape scores_shape(const Shape& query, const Shape& key) { return {query[0], query[2], query[1], key[1]}; }

Types attention_type(const Types& operands, const AttentionAttributes& attributes) {
  Types x = operands;
  if (x.size() > 3 && x.back() == Type{uint32, {3}}) x.pop_back();
  expect(x.size() <= 5, "a draw as the sixth operand");
  expect(attributes.dropped_below >= 0 && attributes.dropped_below <= 1 << random_bit_count,
         "a dropout rate from 0 to 1");
  for (const Type& type : x) expect(type.rank() == 4, "four axes");
  const Shape& query = x[0].shape;
  const std::int64_t batch = query[0], heads = query[2], keys = x[1].shape[1], width = x[2].shape[3];
  expect(is_floating(x[0].dtype) && keys > 0 && x[1] == Type{x[0].dtype, {batch, keys, heads, query[3]}} &&
             x[2] == Type{x[0].dtype, {batch, keys, heads, width}},
         "keys that fit the queries, and a value for each");
  const auto fits = [&](const Type& type, DType dtype, std::int64_t rows, std::int64_t columns) {
    const Shape& shape = type.shape;
    return type == Type{dtype, {shape[0] == 1 ? 1 : batch, shape[1] == 1 ? 1 : heads, rows, columns}};
  };
  const bool has_mask = x.size() == 5 || (x.size() == 4 && x[3].dtype == boolean);
  if (has_mask) {
    expect(fits(x[3], boolean, keys, query[1]),
           "a mask that fits the batch, the heads, the keys and the queries");
  }
  if (x.size() > (has_mask ? 4U : 3U)) {
    expect(fits(x.back(), float32, query[1], keys),
           "a float32 bias that fits the batch, the heads, the queries and the keys");
  }
  return {{x[0].dtype, {batch, query[1], heads, width}}};
}

Value by_head(Value x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0) * x.dim(2), x.dim(1), x.dim(3)});
}

/// `like` has the batch and the heads.
Value by_step(Value x, Value like) {
  return transpose(reshape(x, {like.dim(0), like.dim(2), x.dim(1), x.dim(2)}), {0, 2, 1, 3});
}

/// A stack of matrices, one for each head. The softmax is in float32.
struct Heads {
  Heads(const AttentionOperands& x, const AttentionAttributes& attributes)
      : query(by_head(x.query)),
        key(by_head(x.key)),
        value(by_head(x.value)),
        kept_scale(attributes.kept_scale) {
    Value scores = convert(matmul(query, key, false, true), float32) * attributes.scale;
    const auto stacked = [&](Value shared) {
      return reshape(broadcast_to(shared, scores_shape(x.query.shape(), x.key.shape())), scores.shape());
    };
    if (x.bias) scores = scores + stacked(x.bias);
    if (x.mask) {
      mask = stacked(transpose(x.mask, {0, 1, 3, 2}));
      scores = select(mask, scores, full_like(scores, attributes.masked_score));
    }
    weights = apply(softmax_op, {scores}, {.axes = {2}});
    if (mask && attributes.zeroes_masked) weights = where(mask, weights);
    if (x.draw)
      dropped = less(random_bits(weights.shape(), x.draw), static_cast<double>(attributes.dropped_below));
  }
  Value with_dropout(Value x) const { return dropped ? select(dropped, full_like(x, 0), x * kept_scale) : x; }

  Value query, key, value, mask, weights, dropped;
  double kept_scale;
};

Values decompose_attention(const Values& x, const AttentionAttributes& attributes) {
  const Heads heads({attention_op, x}, attributes);
  return {by_step(matmul(convert(heads.with_dropout(heads.weights), x[0].dtype()), heads.value), x[0])};
}

Values decompose_attention_gradient(const Values& x, const AttentionAttributes& attributes) {
  const Heads heads({attention_gradient_op, x}, attributes);
  const Value g = by_head(x.back());
  const Value for_weights = heads.with_dropout(convert(matmul(g, heads.value, false, true), float32));
  Value for_scores = heads.weights * (for_weights - sum(for_weights * heads.weights, {2}, true));
  if (heads.mask) for_scores = where(heads.mask, for_scores);
  const Value for_products = convert(for_scores * attributes.scale, g.dtype());
  Values cotangents{by_step(matmul(for_products, heads.key), x[0]),
                    by_step(matmul(for_products, heads.query, true), x[0]),
                    by_step(matmul(convert(heads.with_dropout(heads.weights), g.dtype()), g, true), x[0])};
  if (attributes.differentiates_bias)
    cotangents.push_back(reshape(for_scores, scores_shape(x[0].shape(), x[1].shape())));
  return cotangents;
}

double attention_flops(const Node& node, const AttentionAttributes&) {
  const Value query = node.inputs[0], value = node.inputs[2];
  return 2.0 * static_cast<double>(query.dim(0) * query.dim(1) * query.dim(2) * value.dim(1) *
                                   (query.dim(3) + value.dim(3)));
}

double attention_gradient_flops(const Node& node, const AttentionAttributes& attributes) {
  return 2 * attention_flops(node, attributes);
}

Values attention_gradient(const Backward& b, const AttentionAttributes& forward) {
  const AttentionOperands x(attention_op, b.node.inputs);
  const Value bias = x.bias;
  const std::size_t bias_index = x.mask ? 4 : 3;
  AttentionAttributes attributes = forward;
  attributes.differentiates_bias = bias && b.wanted[bias_index];
  Values results =
      b.input().graph().add(attention_gradient_op, joined(b.node.inputs, Values{b.cotangent()}), attributes);
  if (!attributes.differentiates_bias) return results;
  Ints shared{0, 1};
  std::erase_if(shared, [&](std::int64_t axis) { return bias.dim(axis) == results[3].dim(axis); });
  Values cotangents = subvector(results, 0, 3);
  cotangents.resize(bias_index + 1);
  cotangents.back() = sum(results[3], shared, true);
  return cotangents;
}

Types attention_gradient_type(const Types& x, const AttentionAttributes& attributes) {
  expect(attention_type(subvector(x, 0, std::ssize(x) - 1), attributes)[0] == x.back(),
         "a cotangent for the result");
  Types types = subvector(x, 0, 3);
  if (attributes.differentiates_bias) types.push_back({float32, scores_shape(x[0].shape, x[1].shape)});
  return types;
}

}  // namespace

AttentionOperands::AttentionOperands(const Op& op, const Values& operands)
    : query(operands[0]), key(operands[1]), value(operands[2]) {
  if (op == attention_gradient_op) cotangent = operands.back();
  for (std::size_t i = 3; i < operands.size() - (cotangent ? 1 : 0); ++i)
    (operands[i].dtype() == boolean ? mask : operands[i].dtype() == uint32 ? draw : bias) = operands[i];
}

constinit const OpWith<AttentionAttributes> attention_op({.name = "attention",
                                                          .operands = {3, 6},
                                                          .traits = {Trait::needs_elements},
                                                          .infer = attention_type,
                                                          .gradient = attention_gradient,
                                                          .decompose = decompose_attention,
                                                          .flops = attention_flops});

constinit const OpWith<AttentionAttributes> attention_gradient_op({.name = "attention_gradient",
                                                                   .operands = {4, 7},
                                                                   .traits = {Trait::needs_elements},
                                                                   .infer = attention_gradient_type,
                                                                   .decompose = decompose_attention_gradient,
                                                                   .flops = attention_gradient_flops});

}  // namespace octavo::ir
