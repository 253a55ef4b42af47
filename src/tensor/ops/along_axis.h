#pragma once

// Functions that work along one axis, which must not be negative.

#include "octavo/tensor.h"

namespace octavo {

/// A vector, shaped so that it lies along that axis of a tensor of that rank.
Tensor laid_along(const Tensor& vector, std::int64_t axis, std::int64_t rank);
Tensor move_axis(const Tensor& x, std::int64_t from, std::int64_t to);
/// The other axes broadcast. The indices must be in range.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis);

/// Equal elements keep their order, and NaNs come last.
Tensor argsort(const Tensor& x, std::int64_t axis);
Tensor sort(const Tensor& x, std::int64_t axis);
/// How many elements of a rising vector are below each value, or are not above it.
Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool counts_equal);

/// Each element combined with all those before it. Booleans and bytes become int32.
Tensor cumsum(const Tensor& x, std::int64_t axis);
Tensor cumprod(const Tensor& x, std::int64_t axis);

/// The discrete Fourier transform of a real and an imaginary part, as two such parts in float32.
Tensors fft(const Tensors& parts, std::int64_t axis);
Tensors inverse_fft(const Tensors& parts, std::int64_t axis);

struct Window {
  std::int64_t size = 1, stride = 1, dilation = 1;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  /// Refuses an axis that is too short for one.
  std::int64_t count_in(std::int64_t length) const;
};
/// The axis becomes two: the windows, and the elements of each.
Tensor sliding_windows(const Tensor& x, std::int64_t axis, const Window& window);
/// Adds such windows back into one axis of that length.
Tensor overlap_add(const Tensor& windows, std::int64_t axis, const Window& window, std::int64_t length);

}  // namespace octavo
