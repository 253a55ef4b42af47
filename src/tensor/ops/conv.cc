// Convolutions and pooling.

#include <algorithm>

#include "base/fail.h"
#include "base/numbers.h"
#include "ir/build.h"
#include "octavo/window_ops.h"
#include "tensor/ops/promotion.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

using ir::Value;

Ints per_axis(const Sizes& sizes, const Tensor& image, std::string_view what, std::int64_t least = 1) {
  constexpr std::int64_t most = 1 << 24;  // so that products of two cannot overflow
  const std::int64_t axes = image.rank() - 2;
  if (axes < 1) refuse("expected (batch, spatial..., channels), not {}", to_string(image.shape()));
  Ints values = sizes.items.size() == 1 ? Ints(axes, sizes.items[0]) : sizes.items;
  if (std::ssize(values) != axes || std::ranges::min(values) < least || std::ranges::max(values) > most) {
    refuse("{} must be one number from {} to {}, or {} of them, not {}", what, least, most, axes,
           to_string(sizes.items));
  }
  return values;
}

void require_plain_padding(const std::string& padding) {
  if (padding != "valid" && padding != "same") refuse("padding must be 'valid' or 'same', not '{}'", padding);
}

/// How a window of these extents slides over an image.
struct Sliding {
  Sliding(Ints window, Ints steps)
      : extents(std::move(window)), strides(std::move(steps)), low(extents.size(), 0), high(low) {}

  /// "same" puts the odd unit of padding at the end, as Keras does.
  void pad(const Tensor& image, const std::string& padding) {
    require_plain_padding(padding);
    for (std::int64_t i = 0; padding == "same" && i < axes(); ++i) {
      const std::int64_t size = image.dim(i + 1);
      const std::int64_t total =
          std::max<std::int64_t>(spread(divide_up(size, strides[i]), strides[i]) - 1 + extents[i] - size, 0);
      low[i] = total / 2;
      high[i] = total - low[i];
    }
  }

  std::int64_t axes() const { return std::ssize(extents); }
  ir::ConvAttributes conv(const Ints& dilations, std::int64_t groups) const {
    return {strides, low, high, dilations, groups};
  }

  Ints extents, strides, low, high;
};

Sliding kernel_sliding(const Tensor& x, const Tensor& kernel, const Sizes& strides, const Ints& dilations) {
  if (kernel.rank() != x.rank() || kernel.size() == 0)
    refuse("kernel {} does not suit input {}", to_string(kernel.shape()), to_string(x.shape()));
  Ints extents = per_axis(subvector(kernel.shape(), 0, x.rank() - 2), x, "kernel_size");
  for (std::size_t i = 0; i < extents.size(); ++i) extents[i] = spread(extents[i], dilations[i]);
  return {extents, per_axis(strides, x, "strides")};
}

Sliding pool_sliding(const Tensor& x, const Sizes& pool_size, const PoolOptions& options) {
  const Ints window = per_axis(pool_size, x, "pool_size");
  Sliding pool(window, options.strides.items.empty() ? window : per_axis(options.strides, x, "strides"));
  pool.pad(x, options.padding);
  // Taps that only ever meet padding are dropped, so that the work is bounded by the image.
  for (std::int64_t i = 0; i < pool.axes(); ++i) {
    const std::int64_t reach = std::max<std::int64_t>(x.dim(i + 1) - 1, 0);
    for (std::int64_t* side : {&pool.low[i], &pool.high[i]}) {
      pool.extents[i] -= std::max<std::int64_t>(*side - reach, 0);
      *side = std::min(*side, reach);
    }
  }
  return pool;
}

Tensor apply_pool(const ir::OpWith<ir::PoolAttributes>& op, const Tensor& x, const Sliding& pool) {
  const ir::PoolAttributes attributes{pool.extents, pool.strides, pool.low, pool.high};
  return lift([&](Value v) { return ir::apply(op, {v}, attributes); }, as_float(x));
}

template <class Attributes>
Tensor convolve(const ir::OpWith<Attributes>& op, const Tensor& x, const Tensor& kernel,
                const Attributes& attributes) {
  const Tensor image = as_float(cast(x, common_dtype({x, kernel})));
  return lift(
      [&](Value v, Value w) {
        return ir::apply(op, {v, w}, attributes);
      },
      image, cast(kernel, image.dtype()));
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& kernel, const ConvOptions& options) {
  const Ints dilations = per_axis(options.dilation_rate, x, "dilation_rate");
  Sliding sliding = kernel_sliding(x, kernel, options.strides, dilations);
  if (options.padding == "causal" && sliding.axes() == 1) {
    sliding.low = {sliding.extents[0] - 1};
  } else {
    sliding.pad(x, options.padding);
  }
  return convolve(ir::conv_op, x, kernel, sliding.conv(dilations, x.dim(-1) / kernel.dim(-2)));
}

Tensor depthwise_conv(const Tensor& x, const Tensor& kernel, const ConvOptions& options) {
  if (kernel.rank() < 3 || kernel.rank() != x.rank() || kernel.dim(-2) != x.dim(-1))
    refuse("kernel {} does not suit input {}", to_string(kernel.shape()), to_string(x.shape()));
  const Shape taps = subvector(kernel.shape(), 0, kernel.rank() - 2);
  return conv(x, reshape(kernel, joined(taps, Shape{1, kernel.dim(-2) * kernel.dim(-1)})), options);
}

/// It is the input gradient of the convolution that would take the result back to the shape of `x`.
Tensor conv_transpose(const Tensor& x, const Tensor& kernel, const ConvTransposeOptions& options) {
  const Ints dilations = per_axis(options.dilation_rate, x, "dilation_rate");
  Sliding sliding = kernel_sliding(x, kernel, options.strides, dilations);
  if (kernel.dim(-1) != x.dim(-1))
    refuse("kernel {} does not suit input {}", to_string(kernel.shape()), to_string(x.shape()));
  require_plain_padding(options.padding);
  const bool same = options.padding == "same", given = !options.output_padding.items.empty();
  const Ints extras = per_axis(given ? options.output_padding : Sizes(0), x, "output_padding", 0);

  Shape shape = x.shape();
  shape.back() = kernel.dim(-2);
  for (std::int64_t i = 0; i < sliding.axes(); ++i) {
    const std::int64_t extent = sliding.extents[i], stride = sliding.strides[i];
    if (extras[i] >= stride)
      refuse("output_padding {} must be below strides {}", to_string(extras), to_string(sliding.strides));
    // Each pixel but the last takes up one stride of the result.
    const std::int64_t last = given  ? (same ? extent % 2 : extent) + extras[i]
                              : same ? stride
                                     : std::max(extent, stride);
    const std::int64_t cropped = std::max<std::int64_t>(extent - last, 0);
    sliding.low[i] = cropped / 2;
    sliding.high[i] = cropped - sliding.low[i];
    shape[i + 1] = element_count({x.dim(i + 1), stride}) - stride + last;
    if (shape[i + 1] < 1) refuse("input {} would give an empty result", to_string(x.shape()));
  }
  return convolve(ir::conv_input_gradient_op, x, kernel, {sliding.conv(dilations, 1), shape});
}

Tensor max_pool(const Tensor& x, const Sizes& pool_size, const PoolOptions& options) {
  return apply_pool(ir::max_pool_op, x, pool_sliding(x, pool_size, options));
}

Tensor average_pool(const Tensor& x, const Sizes& pool_size, const PoolOptions& options) {
  return apply_pool(ir::average_pool_op, x, pool_sliding(x, pool_size, options));
}

}  // namespace octavo
