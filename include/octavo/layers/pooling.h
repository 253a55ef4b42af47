#pragma once

// Pooling. `rank` counts the spatial axes. A `data_format` is "channels_last" or "channels_first".

#include <string>

#include "octavo/layer.h"
#include "octavo/ops.h"

#pragma GCC visibility push(default)
namespace octavo {

enum class PoolingMode : std::uint8_t { max, average };

struct PoolingLayerOptions {
  Sizes strides{};  ///< by default, the pool's size
  std::string padding = "valid";
  std::string data_format = "channels_last";
  std::string name{};
};
template <PoolingMode mode, int rank>
struct Pooling : Layer {
  explicit Pooling(const Sizes& pool_size = 2, const PoolingLayerOptions& options = {});
};
using MaxPooling1D = Pooling<PoolingMode::max, 1>;
using MaxPooling2D = Pooling<PoolingMode::max, 2>;
using MaxPooling3D = Pooling<PoolingMode::max, 3>;
using AveragePooling1D = Pooling<PoolingMode::average, 1>;
using AveragePooling2D = Pooling<PoolingMode::average, 2>;
using AveragePooling3D = Pooling<PoolingMode::average, 3>;

struct GlobalPoolingOptions {
  std::string data_format = "channels_last";
  bool keepdims = false;
  std::string name{};
};
template <PoolingMode mode, int rank>
struct GlobalPooling : Layer {
  explicit GlobalPooling(const GlobalPoolingOptions& options = {});
};
using GlobalMaxPooling1D = GlobalPooling<PoolingMode::max, 1>;
using GlobalMaxPooling2D = GlobalPooling<PoolingMode::max, 2>;
using GlobalMaxPooling3D = GlobalPooling<PoolingMode::max, 3>;
using GlobalAveragePooling1D = GlobalPooling<PoolingMode::average, 1>;  ///< passes over masked steps
using GlobalAveragePooling2D = GlobalPooling<PoolingMode::average, 2>;
using GlobalAveragePooling3D = GlobalPooling<PoolingMode::average, 3>;

}  // namespace octavo
#pragma GCC visibility pop
