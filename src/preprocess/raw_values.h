#pragma once

#include "octavo/raw_values.h"

namespace octavo {

/// Texts or encoded images for an input that takes numbers go through what the model saved for it. Anything
/// else stays as it is.
Tensor from_raw_values(const Model& model, std::size_t input, const Tensor& values);

}  // namespace octavo
