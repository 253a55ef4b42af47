#include "octavo/layers/pooling.h"

#include "base/fail.h"
#include "nn/layers/spatial.h"
#include "octavo/window_ops.h"

namespace octavo {
namespace {

constexpr PoolingMode largest = PoolingMode::max, average = PoolingMode::average;

std::string pooling_name(PoolingMode mode, int rank) {
  return fmt::format("{}Pooling{}D", mode == average ? "Average" : "Max", rank);
}

struct PoolingDefinition : LayerDefinition, PoolingLayerOptions {
  PoolingDefinition(PoolingMode kind, int axes, Sizes size = 2, const PoolingLayerOptions& options = {})
      : PoolingLayerOptions(options), mode(kind), rank(axes), pool_size(std::move(size)) {}
  std::string class_name() const override { return pooling_name(mode, rank); }
  void describe(Fields& field) override {
    field("pool_size", pool_size);
    field("padding", padding);
    field("strides", strides);
    field("data_format", data_format);
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const SpatialLayout layout(rank, data_format);
    const auto pool = mode == average ? average_pool : max_pool;
    return {
        layout.from_channels_last(pool(layout.to_channels_last(inputs[0]), pool_size, {strides, padding}))};
  }

  PoolingMode mode;
  int rank;
  Sizes pool_size;
};

struct GlobalPoolingDefinition : LayerDefinition, GlobalPoolingOptions {
  GlobalPoolingDefinition(PoolingMode kind, int axes, const GlobalPoolingOptions& options = {})
      : GlobalPoolingOptions(options), mode(kind), rank(axes) {}
  std::string class_name() const override { return "Global" + pooling_name(mode, rank); }
  void describe(Fields& field) override {
    field("data_format", data_format);
    field("keepdims", keepdims);
  }
  bool heeds_mask() const { return mode == average && rank == 1; }
  CallSignature signature() const override {
    return heeds_mask() ? CallSignature{.others = {"mask"}} : CallSignature{};
  }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const SpatialLayout layout(rank, data_format);
    const Tensor& x = inputs[0];
    layout.require_fit(x.shape());
    const Axes axes = layout.spatial_axes();
    if (mode == largest) return {max(x, axes, keepdims)};
    if (!heeds_mask() || !mask_of(x).defined()) return {mean(x, axes, keepdims)};
    // As in Keras, a row without a single step gives NaN.
    const Tensor steps = expand_dims(mask_of(x), layout.channel_axis());
    const Tensor total = sum(where(steps, cast(x, float32), 0), axes, keepdims);
    return {cast(total / sum(cast(steps, float32), axes, keepdims), compute_dtype())};
  }

  PoolingMode mode;
  int rank;
};

template <class... Definitions>
Factories in_every_form() {
  return {make_variant<Definitions, largest, 1>..., make_variant<Definitions, largest, 2>...,
          make_variant<Definitions, largest, 3>..., make_variant<Definitions, average, 1>...,
          make_variant<Definitions, average, 2>..., make_variant<Definitions, average, 3>...};
}

}  // namespace

Factories pooling_layer_classes() { return in_every_form<PoolingDefinition, GlobalPoolingDefinition>(); }

template <PoolingMode mode, int rank>
Pooling<mode, rank>::Pooling(const Sizes& pool_size, const PoolingLayerOptions& options)
    : Layer(PoolingDefinition(mode, rank, pool_size, options), options.name) {}
template struct Pooling<largest, 1>;
template struct Pooling<largest, 2>;
template struct Pooling<largest, 3>;
template struct Pooling<average, 1>;
template struct Pooling<average, 2>;
template struct Pooling<average, 3>;

template <PoolingMode mode, int rank>
GlobalPooling<mode, rank>::GlobalPooling(const GlobalPoolingOptions& options)
    : Layer(GlobalPoolingDefinition(mode, rank, options), options.name) {}
template struct GlobalPooling<largest, 1>;
template struct GlobalPooling<largest, 2>;
template struct GlobalPooling<largest, 3>;
template struct GlobalPooling<average, 1>;
template struct GlobalPooling<average, 2>;
template struct GlobalPooling<average, 3>;

}  // namespace octavo
