#include "octavo/layers/normalization.h"
#include "base/fail.h"
#include "ir/build.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "octavo/replica.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

struct BatchNormalizationDefinition : LayerDefinition, BatchNormalizationOptions {
  explicit BatchNormalizationDefinition(const BatchNormalizationOptions& options = {})
      : BatchNormalizationOptions(options) {}
  std::string class_name() const override { return "BatchNormalization"; }
  void describe(Fields& field) override {
    field("axis", axis);
    field("momentum", momentum);
    field("epsilon", epsilon);
    field("center", center);
    field("scale", scale);
    field("beta_initializer", beta_initializer);
    field("gamma_initializer", gamma_initializer);
    field("moving_mean_initializer", moving_mean_initializer);
    field("moving_variance_initializer", moving_variance_initializer);
    field.ignore("synchronized");  // it always is
    field.ignore("renorm_momentum");
  }
  bool autocasts() const override { return false; }

  void build(const std::vector<Shape>& inputs) override {
    const std::int64_t kept = ir::resolve_axis(axis, std::ssize(inputs[0]));
    if (kept == 0) refuse("axis {} is the batch axis", axis);
    const Shape channels{inputs[0][kept]};
    if (scale) gamma = add_weight("gamma", channels, gamma_initializer);
    if (center) beta = add_weight("beta", channels, beta_initializer);
    moving_mean = add_weight("moving_mean", channels, moving_mean_initializer, {.trainable = false});
    moving_variance =
        add_weight("moving_variance", channels, moving_variance_initializer, {.trainable = false});
  }

  Tensors call(const Tensors& inputs, const CallOptions& options) override {
    const Tensor x = is_floating(inputs[0].dtype()) ? inputs[0] : cast(inputs[0], float32);
    const Tensor factor = scale ? gamma.value() : ones(moving_mean.shape());
    const Tensor offset = center ? beta.value() : zeros(moving_mean.shape());
    const Tensor y =
        options.training && trainable() ? by_batch(x, factor, offset) : by_moving_average(x, factor, offset);
    return {cast(y, compute_dtype())};
  }

  Tensor by_batch(const Tensor& x, const Tensor& factor, const Tensor& offset) const {
    const std::int64_t values_per_row = x.size() / (x.dim(0) * x.dim(axis));
    const Tensors results = staged([&](Trace& trace) {
      const ir::Values operands =
          trace.values_of({x, factor, offset, row_mask(x), global_row_count(x) * values_per_row});
      return trace.wrap(trace.graph().add("batch_norm", operands,
                                          {{"axis", ir::resolve_axis(axis, x.rank())},
                                           {"epsilon", epsilon},
                                           {"synchronized", replica_count() > 1}}));
    });
    moving_mean.assign(moving_mean * momentum + results[1] * (1 - momentum));
    moving_variance.assign(moving_variance * momentum + results[2] * (1 - momentum));
    return results[0];
  }

  Tensor by_moving_average(const Tensor& x, const Tensor& factor, const Tensor& offset) const {
    Shape per_channel(x.rank(), 1);
    per_channel[ir::resolve_axis(axis, x.rank())] = moving_mean.shape()[0];
    const Tensor gain = factor * rsqrt(moving_variance + epsilon);
    return x * reshape(gain, per_channel) + reshape(offset - moving_mean * gain, per_channel);
  }

  Variable gamma, beta, moving_mean, moving_variance;
};

}  // namespace

Factories normalization_layer_classes() { return factories<BatchNormalizationDefinition>(); }

BatchNormalization::BatchNormalization(const BatchNormalizationOptions& options)
    : Layer(BatchNormalizationDefinition(options), options.name) {}

}  // namespace octavo
