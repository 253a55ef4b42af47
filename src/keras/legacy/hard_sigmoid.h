#pragma once

// Keras 2's hard_sigmoid has slope 0.2, and Keras 3's has 1/6. A model keeps the old one while it is in
// memory. In a .keras file it has the new one, and weights that make up for it.

#include <vector>

#include "octavo/layer.h"

namespace octavo::legacy {

inline constexpr const char* old_hard_sigmoid = "keras2_hard_sigmoid";
inline constexpr double hard_sigmoid_ratio = 1.2;

struct Rescaling {
  Variable variable;
  Tensor factor;
};

/// What the weights must be multiplied by. Refuses a layer whose weights cannot make up for the slope.
std::vector<Rescaling> hard_sigmoid_rescalings(const Layer& layer);
Config with_new_hard_sigmoid(const Config& config);

}  // namespace octavo::legacy
