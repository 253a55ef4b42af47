#pragma once

#include "octavo/tensor.h"

namespace octavo {

struct LayerNorm {
  Axes axes;  // resolved
  double epsilon = 0;
  bool centers = true;       // if not, it is RMS normalization
  Tensor scale{}, offset{};  // they broadcast against the input, and may be undefined
};

/// In float32.
Tensor layer_norm(const Tensor& x, const LayerNorm& options);

}  // namespace octavo
