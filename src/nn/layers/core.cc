#include <algorithm>

#include "base/fail.h"
#include "base/vectors.h"
#include "nn/factories.h"
#include "nn/layer_call.h"
#include "nn/layer_internals.h"
#include "nn/layers/common.h"
#include "octavo/layers/core.h"
#include "octavo/ops.h"
#include "octavo/random.h"

namespace octavo {
namespace {

struct InputDefinition : LayerDefinition {
  std::string class_name() const override { return "InputLayer"; }
  void describe_shared(Fields& field) override {
    describe_name(field);
    field.ignore("trainable");
  }
  void describe(Fields& field) override {
    field("batch_shape", batch_shape);
    field("dtype", dtype);
    for (const char* key : {"sparse", "ragged", "optional"}) field.only(key, false);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override { return inputs; }

  Shape batch_shape;
  std::string dtype = "float32";  // as Keras has it, since an int64 input must be saved as one
};

Layer make_input_layer(const Shape& shape, DType dtype, const InputOptions& options) {
  InputDefinition definition;
  definition.batch_shape = joined(Shape{options.batch_size}, shape);
  definition.dtype = to_string(dtype);
  return {definition, options.name};
}

struct DenseDefinition : LayerDefinition, DenseOptions {
  explicit DenseDefinition(std::int64_t count = 0, const DenseOptions& options = {})
      : DenseOptions(options), units(count) {}
  std::string class_name() const override { return "Dense"; }
  void describe(Fields& field) override {
    field("units", units);
    describe_activation(field, "activation", activation);
    field("use_bias", use_bias);
    describe_weight(field, "kernel", kernel_initializer, kernel_regularizer, kernel_constraint);
    describe_weight(field, "bias", bias_initializer, bias_regularizer, bias_constraint);
  }
  bool passes_mask() const override { return true; }
  void build(const std::vector<Shape>& inputs) override {
    require_positive("units", units);
    if (inputs[0].size() < 2)
      refuse("it takes (batch, ..., features), but was given shape {}", to_string(inputs[0]));
    kernel = add_weight("kernel", {inputs[0].back(), units}, kernel_initializer,
                        {.regularizer = kernel_regularizer, .constraint = kernel_constraint});
    if (use_bias)
      bias = add_weight("bias", {units}, bias_initializer,
                        {.regularizer = bias_regularizer, .constraint = bias_constraint});
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor product = matmul(inputs[0], computed(kernel));
    return {find_activation(activation)(use_bias ? product + computed(bias) : product)};
  }

  std::int64_t units;
  Variable kernel, bias;
};

struct ActivationDefinition : LayerDefinition {
  explicit ActivationDefinition(std::string given = "linear") : activation(std::move(given)) {}
  std::string class_name() const override { return "Activation"; }
  void describe(Fields& field) override { describe_activation(field, "activation", activation); }
  bool passes_mask() const override { return true; }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    return {find_activation(activation)(inputs[0])};
  }

  std::string activation;
};

struct DropoutDefinition : LayerDefinition {
  explicit DropoutDefinition(double given = 0, const Shape& shape = {}) : rate(given) {
    if (!shape.empty()) noise_shape = shape;
  }
  std::string class_name() const override { return "Dropout"; }
  void describe(Fields& field) override {
    field("rate", rate);
    field("seed", seed);
    field("noise_shape", noise_shape);
  }
  bool passes_mask() const override { return true; }
  void build(const std::vector<Shape>&) override {
    if (!(rate >= 0 && rate < 1)) refuse("rate must be at least 0 and below 1, not {}", rate);
  }
  Tensors call(const Tensors& inputs, const CallOptions& options) override {
    return {options.training ? dropout(inputs[0], rate, noise_shape.value_or(Shape{})) : inputs[0]};
  }

  double rate;
  std::optional<Shape> noise_shape;
  std::optional<std::int64_t> seed;  // kept for Keras; masks here follow the run's seed
};

struct EmbeddingDefinition : LayerDefinition, EmbeddingOptions {
  explicit EmbeddingDefinition(std::int64_t rows = 0, std::int64_t width = 0,
                               const EmbeddingOptions& options = {})
      : EmbeddingOptions(options), input_dim(rows), output_dim(width) {}
  std::string class_name() const override { return "Embedding"; }
  void describe(Fields& field) override {
    field("input_dim", input_dim);
    field("output_dim", output_dim);
    describe_weight(field, "embeddings", embeddings_initializer, embeddings_regularizer,
                    embeddings_constraint);
    field("mask_zero", mask_zero);
  }
  bool autocasts() const override { return false; }  // bfloat16 would round ids that arrive as floats
  void build(const std::vector<Shape>&) override {
    require_positive("input_dim", input_dim);
    require_positive("output_dim", output_dim);
    embeddings = add_weight("embeddings", {input_dim, output_dim}, embeddings_initializer,
                            {.regularizer = embeddings_regularizer, .constraint = embeddings_constraint});
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor ids = checked_indices(inputs[0], input_dim, "the ids of '" + embeddings.name() + "'");
    return {
        with_mask(cast(take(embeddings, ids), compute_dtype()), mask_zero ? not_equal(ids, 0) : Tensor())};
  }

  std::int64_t input_dim, output_dim;
  Variable embeddings;
};

}  // namespace

bool is_input_layer(const Layer& layer) {
  return dynamic_cast<InputDefinition*>(&layer.definition()) != nullptr;
}

Factories core_layer_classes() {
  return factories<InputDefinition, DenseDefinition, ActivationDefinition, DropoutDefinition,
                   EmbeddingDefinition>();
}

Input input_of(const Layer& input_layer) {
  const auto* input = dynamic_cast<const InputDefinition*>(&input_layer.definition());
  if (input == nullptr) refuse("layer '{}' is not an InputLayer", input_layer.name());
  Shape shape = input->batch_shape;
  if (shape.empty() ||
      std::ranges::any_of(shape, [](std::int64_t size) { return size < 1 && size != none; })) {
    refuse("input '{}' cannot have shape {}", input_layer.name(), to_string(shape));
  }
  shape[0] = none;
  DType dtype = float32;
  concerning("input '" + input_layer.name() + "'", [&] { from_config(input->dtype, dtype); });
  return LayerInternals::as_input(
      Symbol(std::make_shared<detail::LayerCall>(detail::LayerCall{input_layer, {}, {dtype}, {shape}}), 0));
}

Input::Input(const Shape& shape, DType dtype, const InputOptions& options)
    : Input(input_of(make_input_layer(shape, dtype, options))) {}

Dense::Dense(std::int64_t units, const DenseOptions& options)
    : Layer(DenseDefinition(units, options), options.name) {}
Activation::Activation(const std::string& activation, const LayerOptions& options)
    : Layer(ActivationDefinition(activation), options.name) {}
Dropout::Dropout(double rate, const DropoutOptions& options)
    : Layer(DropoutDefinition(rate, options.noise_shape), options.name) {}
Embedding::Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options)
    : Layer(EmbeddingDefinition(input_dim, output_dim, options), options.name) {}

}  // namespace octavo
