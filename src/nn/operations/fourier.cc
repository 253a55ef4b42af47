// Fourier transforms. A complex tensor is a pair of real ones.

#include <algorithm>
#include <numbers>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/operations/arguments.h"
#include "octavo/ops.h"
#include "tensor/ops/along_axis.h"

namespace octavo {
namespace {

using Call = const OperationCall&;
using In = const Tensor&;

std::int64_t transform_length(std::int64_t length) {
  if (length < 1) refuse("a transform's length must be at least 1, not {}", length);
  return length;
}

/// Cuts the last axis to that length, or continues it with zeros.
Tensor with_length(In x, std::int64_t length) {
  if (length <= x.dim(-1)) return slice(x, -1, 0, length);
  Shape after(x.rank(), 0);
  after.back() = length - x.dim(-1);
  return pad(x, Shape(x.rank(), 0), after);
}

/// The real and the imaginary part, each with `axes` of its own to transform.
Tensors complex_parts(Call call, std::int64_t axes) {
  const Operands parts = operands_in(call, 0);
  if (parts.size() != 2 || parts[0].tensor.shape() != parts[1].tensor.shape())
    refuse("it takes a real and an imaginary part of one shape");
  aligned(parts);
  return {with_own_axes(parts[0], axes), with_own_axes(parts[1], axes)};
}

template <int axes, bool inverse>
Tensors complex_transform(Call call) {
  Tensors z = complex_parts(call, axes);
  for (std::int64_t axis = z[0].rank() - axes; axis < z[0].rank(); ++axis) {
    transform_length(z[0].dim(axis));
    z = inverse ? inverse_fft(z, axis) : fft(z, axis);
  }
  return z;
}

Tensors real_transform(In x, std::int64_t length) {
  const Tensor signal = with_length(x, transform_length(length));
  const Tensors z = fft({signal, zeros(signal.shape())}, x.rank() - 1);
  return {with_length(z[0], length / 2 + 1), with_length(z[1], length / 2 + 1)};
}

Tensor inverse_real_transform(Tensors z, std::int64_t length) {
  const Tensor bin = arange(transform_length(length) / 2 + 1);
  // All bins but the first and the middle one stand for their mirror images too. Those two are real.
  const Tensor is_single = logical_or(equal(bin, 0), equal(2 * bin, length));
  for (Tensor& part : z) part = with_length(cast(part, float32), bin.size());
  z = {where(is_single, z[0], 2 * z[0]), where(is_single, 0, 2 * z[1])};
  return inverse_fft({with_length(z[0], length), with_length(z[1], length)}, z[0].rank() - 1)[0];
}

std::int64_t fft_length_or(Call call, std::int64_t otherwise) {
  return call.option("fft_length").is_null()
             ? otherwise
             : checked_count(call.option("fft_length").as_int(), "fft_length");
}

Window frames_of(Call call, const char* length) {
  return {.size = checked_count(call.option(length).as_int(), length),
          .stride = checked_count(call.option("sequence_stride").as_int(), "sequence_stride")};
}

/// The periodic window, in the middle of `fft_length` samples.
Tensor frame_weights(Call call) {
  const std::int64_t length = transform_length(fft_length_or(call, 0));
  const std::int64_t size = call.option("sequence_length").as_int();
  if (size < 1 || size > length)
    refuse("sequence_length must be from 1 to fft_length {}, not {}", length, size);
  const Config& window = call.option("window");
  if (window.is_null()) return ones({length});
  if (window.is_string() && window != "hann" && window != "hamming")
    refuse("window must be 'hann', 'hamming', a vector or None, not {}", to_string(window));
  const double base = window == "hann" ? 0.5 : 0.54;
  const Tensor weights =
      window.is_string()
          ? base - (1 - base) * cos(arange(size) * (2 * std::numbers::pi / static_cast<double>(size)))
          : cast(unbatched(call.operand_in(window), "a batch as the window"), float32);
  if (weights.shape() != Shape{size})
    refuse("the window must have {} elements, not shape {}", size, to_string(weights.shape()));
  return pad(weights, {(length - size) / 2}, {(length - size + 1) / 2});
}

Tensors short_time_transform(Call call) {
  Tensor x = with_own_axes(call.operand(0), 1);
  const Tensor weights = frame_weights(call);
  const std::int64_t size = x.dim(-1), margin = weights.size() / 2;
  if (call.option("center") == true) {
    if (margin >= size)
      refuse("a signal of {} samples is too short to centre frames of {}", size, weights.size());
    x = concatenate(
        {flip(slice(x, -1, 1, margin + 1), -1), x, flip(slice(x, -1, size - 1 - margin, size - 1), -1)}, -1);
  }
  return real_transform(sliding_windows(x, x.rank() - 1, frames_of(call, "fft_length")) * weights,
                        weights.size());
}

Tensor inverse_short_time_transform(Call call) {
  const Tensors z = complex_parts(call, 2);
  const Tensor weights = frame_weights(call), frames = inverse_real_transform(z, weights.size());
  const Window window = frames_of(call, "fft_length");
  const std::int64_t count = frames.dim(-2), size = window.size + window.stride * (count - 1);
  const Tensor cover = overlap_add(broadcast_to(square(weights), {count, window.size}), 0, window, size);
  Tensor signal =
      overlap_add(frames * weights, frames.rank() - 2, window, size) / where(cover > 1e-10, cover, 1);
  if (call.option("window").is_null()) signal = signal * window.size / window.stride;
  const std::int64_t margin = call.option("center") == true ? window.size / 2 : 0;
  const Config& length = call.option("length");
  if (length.is_null()) return slice(signal, -1, margin, size - margin);
  return slice(signal, -1, margin, margin + std::clamp<std::int64_t>(length.as_int(), 0, size - margin));
}

}  // namespace

void add_fourier_operations(OperationTable& table) {
  const Config::Object length{{"fft_length", {}}};
  const Config::Object sequences{{"sequence_length", {}}, {"sequence_stride", {}}};
  const Config::Object frames =
      joined(sequences, length, Config::Object{{"window", "hann"}, {"center", true}});
  table.in_module("keras.src.ops.math");
  table.add_several("FFT", {"x"}, {}, complex_transform<1, false>).takes_list = true;
  table.add_several("FFT2", {"x"}, {}, complex_transform<2, false>).takes_list = true;
  table.add_several("IFFT2", {"x"}, {}, complex_transform<2, true>).takes_list = true;
  table.add_parts("RFFT", length, [](Call call) {
    const Tensor x = with_own_axes(call.operand(0), 1);
    return real_transform(x, fft_length_or(call, x.dim(-1)));
  });
  table
      .add("IRFFT", {"x"}, length,
           [](Call call) {
             const Tensors z = complex_parts(call, 1);
             return inverse_real_transform(z, fft_length_or(call, 2 * (z[0].dim(-1) - 1)));
           })
      .takes_list = true;
  table.add_parts("STFT", frames, short_time_transform);
  table.add("ISTFT", {"x"}, joined(frames, Config::Object{{"length", {}}}), inverse_short_time_transform)
      .takes_list = true;
  table.add("ExtractSequences", {"x"}, sequences, [](Call call) {
    const Tensor x = with_own_axes(call.operand(0), 1);
    return sliding_windows(x, x.rank() - 1, frames_of(call, "sequence_length"));
  });
}

}  // namespace octavo
