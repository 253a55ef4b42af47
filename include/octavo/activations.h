#pragma once

// The functions of keras.activations, with their defaults and JAX's gradients at the kinks. relu, elu,
// sigmoid, tanh, softmax and log_softmax are in ops.h.

#include "octavo/ops.h"

#pragma GCC visibility push(default)
namespace octavo {

Tensor leaky_relu(const Tensor& x, double negative_slope = 0.2);
Tensor relu6(const Tensor& x);
Tensor elu(const Tensor& x, double alpha);
Tensor celu(const Tensor& x, double alpha = 1);
Tensor selu(const Tensor& x);
/// `approximate` uses tanh in place of erf.
Tensor gelu(const Tensor& x, bool approximate = false);
/// Also known as swish.
Tensor silu(const Tensor& x);
Tensor hard_silu(const Tensor& x);
Tensor mish(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor squareplus(const Tensor& x, double b = 4);
Tensor sparse_plus(const Tensor& x);

/// Rises from 0 to 1 between -3 and 3.
Tensor hard_sigmoid(const Tensor& x);
/// Rises from 0 to 1 between -1 and 1.
Tensor sparse_sigmoid(const Tensor& x);
Tensor log_sigmoid(const Tensor& x);
Tensor hard_tanh(const Tensor& x);
Tensor softsign(const Tensor& x);

Tensor hard_shrink(const Tensor& x, double threshold = 0.5);
Tensor soft_shrink(const Tensor& x, double threshold = 0.5);
Tensor tanh_shrink(const Tensor& x);

/// The first half of an axis times the sigmoid of the second.
Tensor glu(const Tensor& x, std::int64_t axis = -1);

}  // namespace octavo
#pragma GCC visibility pop
