// Convolutions and pools. For XLA's CPU backend, the gradients of a convolution are written as plain
// channels-last convolutions of transposed operands: with permuted dimension numbers, it runs them many times
// slower inside a loop.

#include <fmt/core.h>

#include <limits>

#include "base/numbers.h"
#include "engine/xla/stablehlo/lowering.h"
#include "ir/build.h"

namespace octavo::xla {
namespace {

/// A value for each spatial axis, with `outer` for the batch and the channels.
Ints framed(std::int64_t outer, const Ints& spatial) { return joined(Ints{outer}, spatial, Ints{outer}); }

struct Convolution {
  explicit Convolution(const ir::ConvAttributes& attributes)
      : strides(attributes.strides),
        low(attributes.low),
        high(attributes.high),
        image_dilations(strides.size(), 1),
        kernel_dilations(attributes.dilations),
        groups(attributes.groups),
        axes(std::ssize(strides)) {}

  Term write(Writer& out, const Term& image, const Term& kernel, const Shape& result) const {
    return write(out, image, kernel, result, "[b, {0}, f]x[{0}, i, o]->[b, {0}, f]", groups, 1);
  }

  /// The batch is summed over, and the channels take its place. Only this form of a grouped one reaches
  /// cuDNN's routine for a kernel's gradient.
  Term write_across_batch(Writer& out, const Term& image, const Term& cotangent, const Shape& result) const {
    return write(out, image, cotangent, result, "[f, {0}, b]x[i, {0}, o]->[{0}, b, f]", 1, groups);
  }

  /// In `layout`, {0} stands for the spatial axes.
  Term write(Writer& out, const Term& image, const Term& kernel, const Shape& result, std::string_view layout,
             std::int64_t feature_groups, std::int64_t batch_groups) const {
    const std::string spatial = std::string("0, 1, 2").substr(0, 3 * axes - 2);
    return out.value(
        "convolution", {image, kernel}, {image.type.dtype, result},
        fmt::format("dimension_numbers = #stablehlo.conv<{}>, window_strides = {}, {}, lhs_dilation = {}, "
                    "rhs_dilation = {}, feature_group_count = {} : i64, batch_group_count = {} : i64, {}",
                    fmt::format(fmt::runtime(layout), spatial), array_text(strides), padding_text(low, high),
                    array_text(image_dilations), array_text(kernel_dilations), feature_groups, batch_groups,
                    out.precision_config()));
  }

  Ints strides, low, high, image_dilations, kernel_dilations;
  std::int64_t groups, axes;
};

/// Exchanges an axis with the last one, which holds `groups` groups and goes on doing so.
Term swap_with_channels(Writer& out, const Term& x, std::int64_t axis, std::int64_t groups) {
  Shape grouped = x.shape(), result = x.shape();
  if (groups > 1) {
    grouped.back() = groups;
    grouped.push_back(x.shape().back() / groups);
  }
  Ints permutation = index_range(0, std::ssize(grouped));
  std::swap(permutation[axis], permutation.back());
  result[axis] = grouped.back();
  result.back() = groups * x.shape()[axis];
  return out.reshape(out.transpose(out.reshape(x, grouped), permutation), result);
}

Terms lower_conv(Writer& out, const ir::Node& node, const Terms& x) {
  return {Convolution(forward_conv_of(node)->attributes).write(out, x[0], x[1], node.types[0].shape)};
}

/// The mirrored kernel slides over the cotangent, which is spread out by the strides.
Terms lower_input_gradient(Writer& out, const ir::Node& node, const Terms& x) {
  const Term &cotangent = x[0], &kernel = x[1];
  const Shape& image = node.types[0].shape;
  Convolution conv(forward_conv_of(node)->attributes);
  for (std::int64_t i = 0; i < conv.axes; ++i) {
    conv.high[i] = image[i + 1] + conv.low[i] - spread(cotangent.shape()[i + 1], conv.strides[i]);
    conv.low[i] = spread(kernel.shape()[i], conv.kernel_dilations[i]) - 1 - conv.low[i];
  }
  std::swap(conv.strides, conv.image_dilations);
  const Term mirrored =
      out.value("reverse", {kernel}, kernel.type, "dimensions = " + array_text(index_range(0, conv.axes)));
  return {conv.write(out, cotangent, swap_with_channels(out, mirrored, conv.axes, conv.groups), image)};
}

/// The cotangent slides over the image, with the batch in the place of the channels.
Terms lower_kernel_gradient(Writer& out, const ir::Node& node, const Terms& x) {
  const Term &image = x[0], &cotangent = x[1];
  const Shape& kernel = node.types[0].shape;
  Convolution conv(forward_conv_of(node)->attributes);
  for (std::int64_t i = 0; i < conv.axes; ++i) {
    const std::int64_t covered =
        spread(kernel[i], conv.kernel_dilations[i]) - 1 + spread(cotangent.shape()[i + 1], conv.strides[i]);
    conv.high[i] = covered - image.shape()[i + 1] - conv.low[i];
  }
  std::swap(conv.strides, conv.kernel_dilations);
  if (!out.backend().is_cpu()) return {conv.write_across_batch(out, image, cotangent, kernel)};
  const Ints spatial_first = joined(index_range(1, conv.axes + 1), Ints{0, conv.axes + 1});
  const Term by_channel = swap_with_channels(out, image, 0, conv.groups);
  const Shape result =
      joined(Shape{kernel[conv.axes]}, subvector(kernel, 0, conv.axes), Shape{kernel.back()});
  return {out.transpose(conv.write(out, by_channel, out.transpose(cotangent, spatial_first), result),
                        spatial_first)};
}

constexpr double never_largest = -std::numeric_limits<double>::infinity();

Windows windows_of(const ir::PoolAttributes& pool) {
  return {framed(1, pool.window), framed(1, pool.strides), framed(0, pool.low), framed(0, pool.high)};
}

Terms lower_max_pool(Writer& out, const ir::Node& node, const Terms& x) {
  return {out.reduce_window(x[0], "maximum", never_largest, windows_of(*node.as(ir::max_pool_op)))};
}

/// The padding is written out, because with the op's own the CPU backend breaks ties in another order.
Terms lower_max_pool_gradient(Writer& out, const ir::Node& node, const Terms& x) {
  const ir::PoolAttributes& pool = *node.as(ir::max_pool_gradient_op);
  const ir::Type element{x[0].type.dtype, {}};
  const Ints low = framed(0, pool.low), high = framed(0, pool.high), ones(low.size(), 1);
  const Term padded = out.pad(x[0], never_largest, low, high, ones);
  const std::string keep_first = out.region(
      {element, element}, [&](const Terms& pair) { return Terms{out.compare("GE", pair[0], pair[1])}; });
  const Term gradient =
      out.value("select_and_scatter", {padded, x[1], out.scalar(element.dtype, 0)}, padded.type,
                windows_of(pool).text(), {keep_first, out.reducer("add", element.dtype)});
  return {out.slice(gradient, low, node.types[0].shape, ones)};
}

/// Divides each window's value by the number of the image's pixels in it.
Term per_pixel(Writer& out, const Term& pooled, const Shape& image, const Windows& windows) {
  Term counts = out.full(pooled.type, 1);
  for (std::int64_t axis = 1; axis + 1 < std::ssize(image); ++axis) {
    const Windows line{
        {windows.sizes[axis]}, {windows.strides[axis]}, {windows.low[axis]}, {windows.high[axis]}};
    const Term along_axis =
        line.low[0] + line.high[0] == 0
            ? out.full({float32, {pooled.shape()[axis]}}, static_cast<double>(line.sizes[0]))
            : out.reduce_window(out.full({float32, {image[axis]}}, 1), "add", 0, line);
    const Term everywhere = out.value("broadcast_in_dim", {along_axis}, pooled.type,
                                      "broadcast_dimensions = " + array_text({axis}));
    counts = out.value("multiply", {counts, everywhere}, pooled.type);
  }
  return out.value("divide", {pooled, counts}, pooled.type);
}

/// Sums in float32, as reductions do.
Terms lower_average_pool(Writer& out, const ir::Node& node, const Terms& x) {
  const Windows windows = windows_of(*node.as(ir::average_pool_op));
  const Term sums = out.reduce_window(out.convert(x[0], float32), "add", 0, windows);
  return {out.convert(per_pixel(out, sums, x[0].shape(), windows), x[0].type.dtype)};
}

/// The window slides over the pixels' shares of the cotangent, which are spread out by the strides.
Terms lower_average_pool_gradient(Writer& out, const ir::Node& node, const Terms& x) {
  const Shape& image = node.types[0].shape;
  const Windows forward = windows_of(node.as(ir::average_pool_gradient_op)->pool);
  Ints low, high;
  for (std::size_t i = 0; i < image.size(); ++i) {
    low.push_back(forward.sizes[i] - 1 - forward.low[i]);
    high.push_back(image[i] + forward.low[i] - spread(x[0].shape()[i], forward.strides[i]));
  }
  const Term shares = per_pixel(out, out.convert(x[0], float32), image, forward);
  const Ints ones(image.size(), 1), zeros(image.size(), 0);
  const Term sums = out.reduce_window(out.pad(shares, 0, low, high, forward.strides), "add", 0,
                                      {.sizes = forward.sizes, .strides = ones, .low = zeros, .high = zeros});
  return {out.convert(sums, x[0].type.dtype)};
}

}  // namespace

Lowerings conv_lowerings() {
  return {{&ir::conv_op, lower_conv},
          {&ir::conv_input_gradient_op, lower_input_gradient},
          {&ir::conv_kernel_gradient_op, lower_kernel_gradient},
          {&ir::max_pool_op, lower_max_pool},
          {&ir::max_pool_gradient_op, lower_max_pool_gradient},
          {&ir::average_pool_op, lower_average_pool},
          {&ir::average_pool_gradient_op, lower_average_pool_gradient}};
}

}  // namespace octavo::xla
