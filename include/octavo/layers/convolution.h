#pragma once

#include <string>

#include "octavo/layer.h"
#include "octavo/ops.h"

namespace octavo {

struct ConvLayerOptions {
  Sizes strides = 1;
  std::string padding = "valid";
  Sizes dilation_rate = 1;
  std::int64_t groups = 1;
  std::string activation = "linear";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::string name{};
};
struct Conv2D : Layer {
  Conv2D(std::int64_t filters, const Sizes& kernel_size, const ConvLayerOptions& options = {});
};

struct PoolingLayerOptions {
  Sizes strides{};  ///< by default, the pool's size
  std::string padding = "valid";
  std::string name{};
};
struct MaxPooling2D : Layer {
  explicit MaxPooling2D(const Sizes& pool_size = 2, const PoolingLayerOptions& options = {});
};

}  // namespace octavo
