#pragma once

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

/// Masks, and zeroes, the steps whose features all equal `mask_value`.
struct Masking : Layer {
  explicit Masking(double mask_value = 0, const LayerOptions& options = {});
};

/// Hands on its inputs with their masks.
struct Identity : Layer {
  explicit Identity(const LayerOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
