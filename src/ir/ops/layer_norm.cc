// layer_norm takes (x, scale, offset), all float32, and normalizes along the last axis of x.
//
// layer_norm_gradient takes (x, scale, cotangent), and gives the cotangents of x, the scale and the offset.

#include "ir/build.h"

namespace octavo::ir {
namespace {

Value row_means(Value x) { return sum(x, {x.rank() - 1}, true) / static_cast<double>(x.dim(-1)); }

struct NormalizedRows {
  NormalizedRows(Value x, const LayerNormAttributes& attributes) {
    const Value centered = attributes.centers ? x - row_means(x) : x;
    inverse_deviation = rsqrt(row_means(centered * centered) + attributes.epsilon);
    values = centered * inverse_deviation;
  }
  Value inverse_deviation, values;
};

Type row_type(const Types& x) {
  expect(x[0].dtype == float32 && x[0].rank() > 1, "rows of float32");
  expect(x[1] == Type{float32, {x[0].shape.back()}}, "a scale for each column");
  return x[1];
}

Types layer_norm_type(const Types& x, const LayerNormAttributes&) {
  expect(x[2] == row_type(x), "an offset for each column");
  return {x[0]};
}

Types layer_norm_gradient_type(const Types& x, const LayerNormAttributes&) {
  expect(x[2] == x[0], "a cotangent for the result");
  return {x[0], row_type(x), x[1]};
}

Values decompose_layer_norm(const Values& x, const LayerNormAttributes& attributes) {
  return {NormalizedRows(x[0], attributes).values * x[1] + x[2]};
}

Values decompose_layer_norm_gradient(const Values& x, const LayerNormAttributes& attributes) {
  const NormalizedRows rows(x[0], attributes);
  const Value g = x[2], scaled = g * x[1];
  Value for_centered = scaled - rows.values * row_means(scaled * rows.values);
  if (attributes.centers) for_centered = for_centered - row_means(scaled);
  const Ints leading = index_range(0, g.rank() - 1);
  return {for_centered * rows.inverse_deviation, sum(g * rows.values, leading), sum(g, leading)};
}

Values layer_norm_gradient(const Backward& b, const LayerNormAttributes& attributes) {
  return b.input().graph().add(layer_norm_gradient_op, {b.input(0), b.input(1), b.cotangent()}, attributes);
}

}  // namespace

constinit const OpWith<LayerNormAttributes> layer_norm_op({.name = "layer_norm",
                                                           .operands = 3,
                                                           .traits = {Trait::needs_elements},
                                                           .infer = layer_norm_type,
                                                           .gradient = layer_norm_gradient,
                                                           .decompose = decompose_layer_norm});

constinit const OpWith<LayerNormAttributes> layer_norm_gradient_op(
    {.name = "layer_norm_gradient",
     .operands = 3,
     .traits = {Trait::needs_elements},
     .infer = layer_norm_gradient_type,
     .decompose = decompose_layer_norm_gradient});

}  // namespace octavo::ir
