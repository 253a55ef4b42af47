#pragma once

// The relatives of `conv` and `max_pool`. Images are (batch, spatial..., channels), with one to three spatial
// axes.

#include <string>

#include "octavo/ops.h"

#pragma GCC visibility push(default)
namespace octavo {

/// Each channel by itself. `kernel` is (spatial..., channels, multiplier), and the result has channels *
/// multiplier channels.
Tensor depthwise_conv(const Tensor& x, const Tensor& kernel, const ConvOptions& options = {});

struct ConvTransposeOptions {
  Sizes strides = 1;
  std::string padding = "valid";  ///< or "same"
  Sizes output_padding{};         ///< each below its stride; by default, as Keras works it out
  Sizes dilation_rate = 1;
};
/// `kernel` is (spatial..., filters, channels).
Tensor conv_transpose(const Tensor& x, const Tensor& kernel, const ConvTransposeOptions& options = {});

/// Padding does not count towards an average.
Tensor average_pool(const Tensor& x, const Sizes& pool_size, const PoolOptions& options = {});

}  // namespace octavo
#pragma GCC visibility pop
