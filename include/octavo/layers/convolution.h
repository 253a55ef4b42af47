#pragma once

// Convolutions. `rank` counts the spatial axes. A `data_format` is "channels_last" or "channels_first".

#include <string>

#include "octavo/layer.h"
#include "octavo/ops.h"

#pragma GCC visibility push(default)
namespace octavo {

struct ConvLayerOptions {
  Sizes strides = 1;
  std::string padding = "valid";  ///< or "same", or for Conv1D "causal"
  std::string data_format = "channels_last";
  Sizes dilation_rate = 1;
  std::int64_t groups = 1;
  std::string activation = "linear";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, bias_constraint{};
  std::string name{};
};
template <int rank>
struct Conv : Layer {
  Conv(std::int64_t filters, const Sizes& kernel_size, const ConvLayerOptions& options = {});
};
using Conv1D = Conv<1>;
using Conv2D = Conv<2>;
using Conv3D = Conv<3>;

struct ConvTransposeLayerOptions {
  Sizes strides = 1;
  std::string padding = "valid";
  Sizes output_padding{};
  std::string data_format = "channels_last";
  Sizes dilation_rate = 1;
  std::string activation = "linear";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, bias_constraint{};
  std::string name{};
};
template <int rank>
struct ConvTranspose : Layer {
  ConvTranspose(std::int64_t filters, const Sizes& kernel_size,
                const ConvTransposeLayerOptions& options = {});
};
using Conv1DTranspose = ConvTranspose<1>;
using Conv2DTranspose = ConvTranspose<2>;
using Conv3DTranspose = ConvTranspose<3>;

struct DepthwiseConvLayerOptions {
  Sizes strides = 1;
  std::string padding = "valid";
  std::string data_format = "channels_last";
  Sizes dilation_rate = 1;
  std::int64_t depth_multiplier = 1;
  std::string activation = "linear";
  bool use_bias = true;
  Initializer depthwise_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> depthwise_regularizer{}, bias_regularizer{};
  std::optional<Constraint> depthwise_constraint{}, bias_constraint{};
  std::string name{};
};
template <int rank>
struct DepthwiseConv : Layer {
  explicit DepthwiseConv(const Sizes& kernel_size, const DepthwiseConvLayerOptions& options = {});
};
using DepthwiseConv1D = DepthwiseConv<1>;
using DepthwiseConv2D = DepthwiseConv<2>;

struct SeparableConvLayerOptions {
  Sizes strides = 1;
  std::string padding = "valid";
  std::string data_format = "channels_last";
  Sizes dilation_rate = 1;
  std::int64_t depth_multiplier = 1;
  std::string activation = "linear";
  bool use_bias = true;
  Initializer depthwise_initializer = "glorot_uniform";
  Initializer pointwise_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> depthwise_regularizer{}, pointwise_regularizer{}, bias_regularizer{};
  std::optional<Constraint> depthwise_constraint{}, pointwise_constraint{}, bias_constraint{};
  std::string name{};
};
template <int rank>
struct SeparableConv : Layer {
  SeparableConv(std::int64_t filters, const Sizes& kernel_size,
                const SeparableConvLayerOptions& options = {});
};
using SeparableConv1D = SeparableConv<1>;
using SeparableConv2D = SeparableConv<2>;

}  // namespace octavo
#pragma GCC visibility pop
