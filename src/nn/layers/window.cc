// Convolution and pooling layers.

#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "octavo/layers/convolution.h"

namespace octavo {
namespace {

constexpr auto image_layout = "(batch, height, width, channels)";

struct Conv2DDefinition : LayerDefinition, ConvLayerOptions {
  explicit Conv2DDefinition(std::int64_t count = 0, Sizes size = 1, const ConvLayerOptions& options = {})
      : ConvLayerOptions(options), filters(count), kernel_size(std::move(size)) {}
  std::string class_name() const override { return "Conv2D"; }
  void describe(Fields& field) override {
    field("filters", filters);
    field("kernel_size", kernel_size);
    field("strides", strides);
    field("padding", padding);
    field.only("data_format", "channels_last");
    field("dilation_rate", dilation_rate);
    field("groups", groups);
    describe_activation(field, "activation", activation);
    field("use_bias", use_bias);
    field("kernel_initializer", kernel_initializer);
    field("bias_initializer", bias_initializer);
  }
  void build(const std::vector<Shape>& inputs) override {
    require_rank(inputs[0], 4, image_layout);
    require_positive("filters", filters);
    require_positive("groups", groups);
    const Shape& size = kernel_size.items;
    channels = inputs[0].back();
    if (size.empty() || size.size() > 2)
      refuse("kernel_size must be one or two numbers, not {}", to_string(size));
    if (channels % groups != 0 || filters % groups != 0) {
      refuse("{} groups do not divide both {} channels and {} filters", groups, channels, filters);
    }
    kernel =
        add_weight("kernel", {size.front(), size.back(), channels / groups, filters}, kernel_initializer);
    if (use_bias) bias = add_weight("bias", {filters}, bias_initializer);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    if (inputs[0].dim(-1) != channels)
      refuse("it takes {} channels, but was given {}", channels, inputs[0].dim(-1));
    const Tensor product = conv(inputs[0], computed(kernel), {strides, padding, dilation_rate});
    return {find_activation(activation)(use_bias ? product + computed(bias) : product)};
  }

  std::int64_t filters, channels = 0;
  Sizes kernel_size;
  Variable kernel, bias;
};

struct MaxPooling2DDefinition : LayerDefinition, PoolingLayerOptions {
  explicit MaxPooling2DDefinition(Sizes size = 2, const PoolingLayerOptions& options = {})
      : PoolingLayerOptions(options), pool_size(std::move(size)) {}
  std::string class_name() const override { return "MaxPooling2D"; }
  void describe(Fields& field) override {
    field("pool_size", pool_size);
    field("padding", padding);
    field("strides", strides);
    field.only("data_format", "channels_last");
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    require_rank(inputs[0].shape(), 4, image_layout);
    return {max_pool(inputs[0], pool_size, {strides, padding})};
  }

  Sizes pool_size;
};

}  // namespace

Factories window_layer_classes() { return factories<Conv2DDefinition, MaxPooling2DDefinition>(); }

Conv2D::Conv2D(std::int64_t filters, const Sizes& kernel_size, const ConvLayerOptions& options)
    : Layer(Conv2DDefinition(filters, kernel_size, options), options.name) {}
MaxPooling2D::MaxPooling2D(const Sizes& pool_size, const PoolingLayerOptions& options)
    : Layer(MaxPooling2DDefinition(pool_size, options), options.name) {}

}  // namespace octavo
