#pragma once

// Penalties and noise. The noise is drawn only in training. Dropout itself is in core.h.

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct ActivityRegularizationOptions {
  double l1 = 0;
  double l2 = 0;
  std::string name{};
};
struct ActivityRegularization : Layer {
  explicit ActivityRegularization(const ActivityRegularizationOptions& options = {});
};

/// These drop whole channels.
struct SpatialDropout1D : Layer {
  explicit SpatialDropout1D(double rate, const LayerOptions& options = {});
};
struct SpatialDropout2D : Layer {
  explicit SpatialDropout2D(double rate, const ImageLayerOptions& options = {});
};
struct SpatialDropout3D : Layer {
  explicit SpatialDropout3D(double rate, const ImageLayerOptions& options = {});
};

struct GaussianNoise : Layer {
  explicit GaussianNoise(double stddev, const LayerOptions& options = {});
};

/// Multiplies by normal noise with mean 1 and variance rate / (1 - rate).
struct GaussianDropout : Layer {
  explicit GaussianDropout(double rate, const LayerOptions& options = {});
};

struct AlphaDropoutOptions {
  Shape noise_shape{};
  std::string name{};
};
/// Dropout that keeps a mean of 0 and a variance of 1, for use with selu.
struct AlphaDropout : Layer {
  explicit AlphaDropout(double rate, const AlphaDropoutOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
