// Layers that normalize each row by itself. They compute in float32 under any policy.

#include "octavo/layers/normalization.h"

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "tensor/ops/layer_norm.h"

namespace octavo {
namespace {

/// In the order of the weights' axes, which Keras sorts before it resolves negative ones.
Axes resolved(const Sizes& given, std::int64_t rank) {
  Axes axes = given.items;
  if (axes.empty()) refuse("it needs an axis");
  std::ranges::sort(axes);
  for (std::int64_t& axis : axes) {
    axis = resolve_axis(axis, rank);
    if (axis == 0) refuse("it cannot normalize over the batch axis");
  }
  return axes;
}

Shape sizes_along(const Sizes& axis, const Shape& shape) {
  Shape sizes;
  for (const std::int64_t index : resolved(axis, std::ssize(shape))) sizes.push_back(shape[index]);
  return sizes;
}

/// A weight that broadcasts against `x`, or nothing for no weight.
Tensor spread_over(const Variable& weight, const Tensor& x, const Axes& axes) {
  if (!weight.defined()) return {};
  Shape shape(x.rank(), 1);
  for (const std::int64_t axis : axes) shape[axis] = x.dim(axis);
  return reshape(weight, shape);
}

struct AffineDefinition : LayerDefinition, LayerNormalizationOptions {
  explicit AffineDefinition(const LayerNormalizationOptions& options) : LayerNormalizationOptions(options) {}
  void describe(Fields& field) override {
    field("axis", axis);
    field("epsilon", epsilon);
    field("center", center);
    field("scale", scale);
    describe_weight(field, "beta", beta_initializer, beta_regularizer, beta_constraint);
    describe_weight(field, "gamma", gamma_initializer, gamma_regularizer, gamma_constraint);
  }
  bool autocasts() const override { return false; }
  bool passes_mask() const override { return true; }

  void add_weights(const Shape& input, bool has_gamma, bool has_beta) {
    const Shape shape = sizes_along(axis, input);
    if (has_gamma)
      gamma = add_weight("gamma", shape, gamma_initializer,
                         {.regularizer = gamma_regularizer, .constraint = gamma_constraint});
    if (has_beta)
      beta = add_weight("beta", shape, beta_initializer,
                        {.regularizer = beta_regularizer, .constraint = beta_constraint});
  }
  Tensors finish(Tensor x) const {
    const Axes axes = resolved(axis, x.rank());
    if (gamma.defined()) x = x * spread_over(gamma, x, axes);
    if (beta.defined()) x = x + spread_over(beta, x, axes);
    return {cast(x, compute_dtype())};
  }

  Variable gamma, beta;
};

struct LayerNormalizationDefinition : AffineDefinition {
  explicit LayerNormalizationDefinition(const LayerNormalizationOptions& options = {})
      : AffineDefinition(options) {}
  std::string class_name() const override { return "LayerNormalization"; }
  void describe(Fields& field) override {
    AffineDefinition::describe(field);
    field("rms_scaling", rms_scaling);
  }
  void build(const std::vector<Shape>& inputs) override {
    add_weights(inputs[0], scale || rms_scaling, center && !rms_scaling);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor x = cast(inputs[0], float32);
    const Axes axes = resolved(axis, x.rank());
    if (rms_scaling) return finish(x * rsqrt(mean(square(x - mean(x, axes, true)), axes, true) + epsilon));
    const LayerNorm options{axes, epsilon, true, spread_over(gamma, x, axes), spread_over(beta, x, axes)};
    return {cast(layer_norm(x, options), compute_dtype())};
  }

  bool rms_scaling = false;  // Keras has deprecated it, so only files set it
};

struct GroupNormalizationDefinition : AffineDefinition {
  explicit GroupNormalizationDefinition(std::int64_t count = 32,
                                        const LayerNormalizationOptions& options = {})
      : AffineDefinition(options), groups(count) {}
  std::string class_name() const override { return "GroupNormalization"; }
  void describe(Fields& field) override {
    field("groups", groups);
    AffineDefinition::describe(field);
  }
  void build(const std::vector<Shape>& inputs) override {
    if (axis.items.size() != 1) refuse("it takes one axis, not {}", to_string(axis.items));
    const std::int64_t channels = sizes_along(axis, inputs[0])[0];
    if (groups == -1) groups = channels;
    require_positive("groups", groups);
    if (channels % groups != 0) refuse("{} groups do not divide {} channels", groups, channels);
    add_weights(inputs[0], scale, center);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Shape& shape = inputs[0].shape();
    const std::int64_t at = resolved(axis, inputs[0].rank())[0];
    const Tensor grouped =
        reshape(cast(inputs[0], float32), {shape[0], element_count(subvector(shape, 1, at - 1)), groups,
                                           element_count(subvector(shape, at)) / groups});
    return finish(reshape(layer_norm(grouped, {{1, 3}, epsilon}), shape));
  }

  std::int64_t groups;
};

struct RMSNormalizationDefinition : LayerDefinition, RMSNormalizationOptions {
  explicit RMSNormalizationDefinition(const RMSNormalizationOptions& options = {})
      : RMSNormalizationOptions(options) {}
  std::string class_name() const override { return "RMSNormalization"; }
  void describe(Fields& field) override {
    field("axis", axis);
    field("epsilon", epsilon);
  }
  void build(const std::vector<Shape>& inputs) override {
    scale = add_weight("scale", sizes_along(axis, inputs[0]), "ones");
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor x = cast(inputs[0], float32);
    // As in Keras, the scale lines up with the last axes, whichever are normalized.
    return {cast(layer_norm(x, {resolved(axis, x.rank()), epsilon, false, scale}), compute_dtype())};
  }

  Variable scale;
};

struct UnitNormalizationDefinition : LayerDefinition, UnitNormalizationOptions {
  explicit UnitNormalizationDefinition(const UnitNormalizationOptions& options = {})
      : UnitNormalizationOptions(options) {}
  std::string class_name() const override { return "UnitNormalization"; }
  void describe(Fields& field) override { field("axis", axis); }
  bool passes_mask() const override { return true; }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    constexpr double least_square = 1e-24;
    const Tensor x = cast(inputs[0], float32);
    return {cast(x * rsqrt(maximum(sum(square(x), resolved(axis, x.rank()), true), least_square)),
                 compute_dtype())};
  }
};

}  // namespace

Factories normalization_layer_classes() {
  return factories<LayerNormalizationDefinition, GroupNormalizationDefinition, RMSNormalizationDefinition,
                   UnitNormalizationDefinition>();
}

LayerNormalization::LayerNormalization(const LayerNormalizationOptions& options)
    : Layer(LayerNormalizationDefinition(options), options.name) {}
GroupNormalization::GroupNormalization(std::int64_t groups, const LayerNormalizationOptions& options)
    : Layer(GroupNormalizationDefinition(groups, options), options.name) {}
RMSNormalization::RMSNormalization(const RMSNormalizationOptions& options)
    : Layer(RMSNormalizationDefinition(options), options.name) {}
UnitNormalization::UnitNormalization(const UnitNormalizationOptions& options)
    : Layer(UnitNormalizationDefinition(options), options.name) {}

}  // namespace octavo
