// Which side of a comparison is strict decides the gradient at a kink. Each is chosen to give JAX's.

#include "octavo/activations.h"

#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "tensor/ops/promotion.h"

namespace octavo {

Tensor leaky_relu(const Tensor& x, double negative_slope) { return where(x >= 0, x, negative_slope * x); }

Tensor relu6(const Tensor& x) {
  const Tensor positive = relu(x);
  return where(positive >= 6, 6, positive);
}

Tensor elu(const Tensor& x, double alpha) { return alpha == 1 ? elu(x) : where(x > 0, x, alpha * elu(x)); }
Tensor celu(const Tensor& x, double alpha) { return maximum(x, 0) + alpha * expm1(minimum(x, 0) / alpha); }
Tensor selu(const Tensor& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }

Tensor gelu(const Tensor& x, bool approximate) {
  const Tensor wide = cast(x, float32);  // in bfloat16 the sum with 1 would lose the negative tail
  const Tensor odd = approximate
                         ? tanh(std::sqrt(2 / std::numbers::pi) * wide * (1 + 0.044715 * square(wide)))
                         : erf(wide * (1 / std::numbers::sqrt2));
  return cast(wide * (0.5 * odd + 0.5), as_float(x).dtype());
}

Tensor silu(const Tensor& x) { return x * sigmoid(x); }
Tensor hard_silu(const Tensor& x) { return x * hard_sigmoid(x); }
Tensor mish(const Tensor& x) { return x * tanh(softplus(x)); }
Tensor softplus(const Tensor& x) { return where(x < 0, 0, x) + log1p(exp(-abs(x))); }
Tensor squareplus(const Tensor& x, double b) { return 0.5 * (x + sqrt(square(x) + b)); }
Tensor sparse_plus(const Tensor& x) { return where(x <= -1, 0, where(x >= 1, x, 0.25 * square(x + 1))); }

Tensor hard_sigmoid(const Tensor& x) { return relu6(x + 3) / 6; }
Tensor sparse_sigmoid(const Tensor& x) { return 0.5 * clip(x + 1, 0, 2); }
Tensor log_sigmoid(const Tensor& x) { return -softplus(-x); }
Tensor hard_tanh(const Tensor& x) { return where(x > 1, 1, where(x < -1, -1, x)); }
Tensor softsign(const Tensor& x) { return x / (abs(x) + 1); }

Tensor hard_shrink(const Tensor& x, double threshold) { return where(abs(x) > threshold, x, 0.0); }

Tensor soft_shrink(const Tensor& x, double threshold) {
  return where(x > threshold, x - threshold, where(x < -threshold, x + threshold, 0));
}

Tensor tanh_shrink(const Tensor& x) { return x - tanh(x); }

Tensor glu(const Tensor& x, std::int64_t axis) {
  if (x.dim(axis) % 2 != 0) refuse("glu halves axis {}, whose size {} is odd", axis, x.dim(axis));
  const Tensors halves = split(x, 2, axis);
  return halves[0] * sigmoid(halves[1]);
}

}  // namespace octavo
