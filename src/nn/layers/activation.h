#pragma once

#include "nn/factories.h"
#include "octavo/layers/activation.h"

namespace octavo {

/// The layers that can serve as another's `activation`.
Factories weightless_activation_classes();

/// keras.activations.relu with all its options.
Tensor relu_with(const Tensor& x, const ReLUOptions& options);
/// Over several axes at once.
Tensor softmax_over(const Tensor& x, const Axes& axes);

}  // namespace octavo
