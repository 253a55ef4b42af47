#pragma once

// Operations on tensors, named as in keras.ops. Operands broadcast as in NumPy and are promoted to a
// common dtype. Outside a function each call runs at once; inside one it is recorded.

#include <string>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

Tensor full(const Shape& shape, double value, DType dtype = float32);
Tensor zeros(const Shape& shape, DType dtype = float32);
Tensor ones(const Shape& shape, DType dtype = float32);
Tensor zeros_like(const Tensor& x);
/// 0, 1, ... `count` - 1, as int32.
Tensor arange(std::int64_t count);
/// Floats become integers by truncation.
Tensor cast(const Tensor& x, DType dtype);
/// `x`, but constant as far as gradients go.
Tensor stop_gradient(const Tensor& x);

Tensor operator-(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
/// True division: integers give float32.
Tensor operator/(const Tensor& a, const Tensor& b);
/// Zero where `b` is zero.
Tensor divide_no_nan(const Tensor& a, const Tensor& b);
/// Rounds towards minus infinity.
Tensor floor_divide(const Tensor& a, const Tensor& b);
/// Has the sign of `b`.
Tensor mod(const Tensor& a, const Tensor& b);
Tensor power(const Tensor& base, const Tensor& exponent);
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor clip(const Tensor& x, const Tensor& low, const Tensor& high);

Tensor abs(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor floor(const Tensor& x);

Tensor equal(const Tensor& a, const Tensor& b);
Tensor not_equal(const Tensor& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Tensor& b);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);
Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);

/// One size may be -1, and is then worked out.
Tensor reshape(const Tensor& x, Shape shape);
Tensor expand_dims(const Tensor& x, std::int64_t axis);
Tensor squeeze(const Tensor& x, std::int64_t axis);
/// With no axes, reverses their order.
Tensor transpose(const Tensor& x, const Axes& axes = {});
Tensor broadcast_to(const Tensor& x, const Shape& shape);
Tensor flip(const Tensor& x, std::int64_t axis);
/// [start, stop) along one axis. Negative positions count from the end.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop,
             std::int64_t step = 1);
/// `before[i]` and `after[i]` zeros around axis `i`.
Tensor pad(const Tensor& x, const Shape& before, const Shape& after);
Tensor concatenate(const Tensors& parts, std::int64_t axis = 0);
Tensor stack(const Tensors& parts, std::int64_t axis = 0);
Tensors split(const Tensor& x, std::int64_t parts, std::int64_t axis = 0);
/// The slices at `indices` along an axis. An index out of range is clamped; see `checked_indices`.
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis = 0);
Tensor one_hot(const Tensor& indices, std::int64_t classes, DType dtype = float32);
/// The indices as int32. One outside [0, limit) is an error that names it and `what` it is. Devices run
/// ahead of the host, so there the error comes from a later call or from the next read of a result.
Tensor checked_indices(const Tensor& indices, std::int64_t limit, const std::string& what);

// With no axes, these reduce all of them. Over the rows of a step's batch they leave out the padding: `sum`
// gives this replica's share, and the other three cover all replicas.
Tensor sum(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor max(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor min(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor argmax(const Tensor& x, std::int64_t axis = -1);

/// Multiplies the last two axes; the axes before them broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

Tensor relu(const Tensor& x);
Tensor elu(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor softmax(const Tensor& x, std::int64_t axis = -1);
Tensor log_softmax(const Tensor& x, std::int64_t axis = -1);

/// One size for every spatial axis, or one each.
using Sizes = OneOrMore<std::int64_t>;

struct ConvOptions {
  Sizes strides = 1;
  std::string padding = "valid";  ///< or "same"
  Sizes dilation_rate = 1;
};
/// `x` is (batch, spatial..., channels) and `kernel` (spatial..., channels / groups, filters).
Tensor conv(const Tensor& x, const Tensor& kernel, const ConvOptions& options = {});

struct PoolOptions {
  Sizes strides{};  ///< by default, the pool's size
  std::string padding = "valid";
};
Tensor max_pool(const Tensor& x, const Sizes& pool_size, const PoolOptions& options = {});

}  // namespace octavo
#pragma GCC visibility pop
