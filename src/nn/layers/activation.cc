#include "nn/layers/activation.h"

#include <algorithm>

#include "base/fail.h"
#include "nn/layers/common.h"
#include "nn/layers/numbers.h"
#include "octavo/activations.h"

namespace octavo {
namespace {

void require_not_negative(const char* option, double value) {
  if (!(value >= 0)) refuse("{} cannot be {}; it must be at least 0", option, value);
}

struct MaskKeeping : LayerDefinition {
  bool passes_mask() const override { return true; }
};

struct ReLUDefinition : MaskKeeping, ReLUOptions {
  explicit ReLUDefinition(const ReLUOptions& options = {}) : ReLUOptions(options) {}
  std::string class_name() const override { return "ReLU"; }
  void describe(Fields& field) override {
    field("max_value", max_value);
    field("negative_slope", negative_slope);
    field("threshold", threshold);
  }
  void build(const std::vector<Shape>&) override {
    require_not_negative("max_value", max_value.value_or(0));
    require_not_negative("negative_slope", negative_slope);
    require_not_negative("threshold", threshold);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override { return {relu_with(inputs[0], *this)}; }
};

struct LeakyReLUDefinition : MaskKeeping {
  explicit LeakyReLUDefinition(double slope = 0.3) : negative_slope(slope) {}
  std::string class_name() const override { return "LeakyReLU"; }
  void describe(Fields& field) override { field("negative_slope", negative_slope); }
  void build(const std::vector<Shape>&) override { require_not_negative("negative_slope", negative_slope); }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    return {leaky_relu(inputs[0], negative_slope)};
  }

  double negative_slope;
};

struct ELUDefinition : MaskKeeping {
  explicit ELUDefinition(double given = 1) : alpha(given) {}
  std::string class_name() const override { return "ELU"; }
  void describe(Fields& field) override { field("alpha", alpha); }
  Tensors call(const Tensors& inputs, const CallOptions&) override { return {elu(inputs[0], alpha)}; }

  double alpha;
};

struct PReLUDefinition : MaskKeeping, PReLUOptions {
  explicit PReLUDefinition(const PReLUOptions& options = {})
      : PReLUOptions(options), shared(shared_axes.empty() ? Config() : one_or_list(shared_axes)) {}
  std::string class_name() const override { return "PReLU"; }
  void describe(Fields& field) override {
    describe_weight(field, "alpha", alpha_initializer, alpha_regularizer, alpha_constraint);
    field("shared_axes", shared);
  }
  void build(const std::vector<Shape>& inputs) override {
    if (inputs[0].empty()) refuse("it takes (batch, ...), but was given a scalar");
    Shape shape(inputs[0].begin() + 1, inputs[0].end());
    for (const std::int64_t axis : integers_in(shared)) {
      if (axis < 1 || axis > std::ssize(shape))
        refuse("shared_axes must be from 1 to {}, not {}", shape.size(), axis);
      shape[axis - 1] = 1;
    }
    alpha = add_weight("alpha", shape, alpha_initializer,
                       {.regularizer = alpha_regularizer, .constraint = alpha_constraint});
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    return {relu(inputs[0]) - computed(alpha) * relu(-inputs[0])};
  }

  Config shared;
  Variable alpha;
};

struct SoftmaxDefinition : MaskKeeping {
  explicit SoftmaxDefinition(const Axes& axes = {-1}) : axis(one_or_list(axes)) {}
  std::string class_name() const override { return "Softmax"; }
  void describe(Fields& field) override { field("axis", axis); }
  CallSignature signature() const override { return {.others = {"mask"}}; }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    // bfloat16 has too few digits for probabilities near 1.
    const Tensor x = cast(inputs[0], float32), mask = mask_of(inputs[0]);
    const Axes axes = axes_in(axis, x.rank());
    if (axes.empty() || (x.rank() > 1 && std::ranges::count(axes, 0) > 0))
      refuse("axis {} covers the batch axis", to_string(axis));
    if (!mask.defined()) return {softmax_over(x, axes)};
    const Tensor allowed = concerning("its mask", [&] { return broadcast_to(mask, x.shape()); });
    return {where(allowed, softmax_over(where(allowed, x, -1e9), axes), 0)};
  }

  Config axis;
};

}  // namespace

Tensor relu_with(const Tensor& x, const ReLUOptions& options) {
  const double slope = options.negative_slope, threshold = options.threshold;
  if (slope != 0 && threshold == 0 && !options.max_value) return leaky_relu(x, slope);
  Tensor y;
  if (threshold == 0 && options.max_value == 6) {
    y = relu6(x);
  } else {
    y = threshold == 0 ? relu(x) : where(x > threshold, x, 0);
    // Clipping at 0 as well would only change gradients that are zero already.
    if (options.max_value) y = minimum(y, *options.max_value);
  }
  return slope == 0 ? y : y - slope * relu(threshold - x);
}

Tensor softmax_over(const Tensor& x, const Axes& axes) {
  if (axes.size() == 1) return softmax(x, axes[0]);
  const Tensor powers = exp(x - stop_gradient(max(x, axes, true)));
  return powers / sum(powers, axes, true);
}

Factories weightless_activation_classes() {
  return factories<ReLUDefinition, LeakyReLUDefinition, ELUDefinition, SoftmaxDefinition>();
}

Factories activation_layer_classes() {
  Factories all = weightless_activation_classes();
  all.push_back(detail::make_default<PReLUDefinition>);
  return all;
}

ReLU::ReLU(const ReLUOptions& options) : Layer(ReLUDefinition(options), options.name) {}
LeakyReLU::LeakyReLU(double negative_slope, const LayerOptions& options)
    : Layer(LeakyReLUDefinition(negative_slope), options.name) {}
ELU::ELU(double alpha, const LayerOptions& options) : Layer(ELUDefinition(alpha), options.name) {}
PReLU::PReLU(const PReLUOptions& options) : Layer(PReLUDefinition(options), options.name) {}
Softmax::Softmax(const SoftmaxOptions& options)
    : Layer(SoftmaxDefinition(options.axis.items), options.name) {}

}  // namespace octavo
