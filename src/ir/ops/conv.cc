// Convolution and pooling.

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "ir/build.h"

namespace octavo::ir {
namespace {

/// The shape that remains when a window of the given extents slides over an image.
Shape slide(const Type& image, const Ints& extents, const Ints& strides, const Ints& low, const Ints& high) {
  const std::size_t axes = extents.size();
  expect(is_floating(image.dtype), "a floating-point type");
  expect(axes >= 1 && axes <= 3 && image.shape.size() == axes + 2, "(batch, spatial..., channels)");
  expect(strides.size() == axes && low.size() == axes && high.size() == axes,
         "a stride for each spatial axis");
  Shape shape = image.shape;
  for (std::size_t i = 0; i < axes; ++i) {
    expect(strides[i] > 0 && extents[i] > 0 && low[i] >= 0 && high[i] >= 0, "positive sizes and strides");
    const std::int64_t room = shape[i + 1] + low[i] + high[i] - extents[i];
    expect(room >= 0, "an image at least as large as the window " + octavo::to_string(extents));
    shape[i + 1] = room / strides[i] + 1;
  }
  return shape;
}

Type output_type(const Type& image, const Type& kernel, const ConvAttributes& conv) {
  const Ints& dilations = conv.dilations;
  const std::int64_t groups = conv.groups, axes = std::ssize(dilations);
  expect(kernel.dtype == image.dtype && kernel.rank() == axes + 2, "a kernel of the image's type and rank");
  Ints extents;
  for (std::int64_t i = 0; i < axes; ++i) {
    expect(dilations[i] > 0, "positive dilations");
    extents.push_back((kernel.shape[i] - 1) * dilations[i] + 1);
  }
  Shape shape = slide(image, extents, conv.strides, conv.low, conv.high);
  expect(groups > 0 && kernel.shape[axes] * groups == shape.back() && kernel.shape.back() % groups == 0,
         "a kernel that matches the image's channels and groups");
  shape.back() = kernel.shape.back();
  return {image.dtype, shape};
}

/// Kernels multiply these with each other and with the image's sizes.
void verify_window(std::initializer_list<Ints> lists) {
  constexpr std::int64_t most = 1 << 16;
  for (const Ints& list : lists) {
    for (const std::int64_t number : list) {
      if (number > most)
        refuse("a window, its strides and its padding may be at most {}, not {}", most, number);
    }
  }
}
void verify_conv(const ConvAttributes& conv) {
  verify_window({conv.strides, conv.low, conv.high, conv.dilations});
}
void verify_conv_gradient(const ConvGradientAttributes& gradient) { verify_conv(gradient.conv); }
void verify_pool(const PoolAttributes& pool) {
  verify_window({pool.window, pool.strides, pool.low, pool.high});
}
void verify_pool_gradient(const PoolGradientAttributes& gradient) { verify_pool(gradient.pool); }

Value input_gradient(Value g, Value kernel, Value image, const ConvAttributes& conv) {
  return apply(conv_input_gradient_op, {g, kernel}, {conv, image.shape()});
}
Value kernel_gradient(Value image, Value g, Value kernel, const ConvAttributes& conv) {
  return apply(conv_kernel_gradient_op, {image, g}, {conv, kernel.shape()});
}

template <class A>
double conv_flops(const Node& node, const A&) {
  const ForwardConv conv = *forward_conv_of(node);
  const std::int64_t per_output = element_count(conv.kernel) / conv.kernel.back();
  return 2.0 * static_cast<double>(element_count(conv.output)) * static_cast<double>(per_output);
}

Types conv_type(const Types& x, const ConvAttributes& conv) { return {output_type(x[0], x[1], conv)}; }

Values conv_gradient(const Backward& b, const ConvAttributes& conv) {
  const Value for_kernel = kernel_gradient(b.input(0), b.cotangent(), b.input(1), conv);
  return {input_gradient(b.cotangent(), b.input(1), b.input(0), conv), for_kernel};
}

Types input_gradient_type(const Types& x, const ConvGradientAttributes& attributes) {
  const Type image{x[0].dtype, attributes.shape};
  expect(output_type(image, x[1], attributes.conv) == x[0], "the convolution's output type");
  return {image};
}

Values input_gradient_gradient(const Backward& b, const ConvGradientAttributes& attributes) {
  return {apply(conv_op, {b.cotangent(), b.input(1)}, attributes.conv),
          kernel_gradient(b.cotangent(), b.input(0), b.input(1), attributes.conv)};
}

Types kernel_gradient_type(const Types& x, const ConvGradientAttributes& attributes) {
  const Type kernel{x[0].dtype, attributes.shape};
  expect(output_type(x[0], kernel, attributes.conv) == x[1], "the convolution's output type");
  return {kernel};
}

Values kernel_gradient_gradient(const Backward& b, const ConvGradientAttributes& attributes) {
  return {input_gradient(b.input(1), b.cotangent(), b.input(0), attributes.conv),
          apply(conv_op, {b.input(0), b.cotangent()}, attributes.conv)};
}

Types max_pool_type(const Types& x, const PoolAttributes& pool) {
  return {{x[0].dtype, slide(x[0], pool.window, pool.strides, pool.low, pool.high)}};
}

Values max_pool_gradient(const Backward& b, const PoolAttributes& pool) {
  return {apply(max_pool_gradient_op, {b.input(), b.cotangent()}, pool)};
}

Types max_pool_gradient_type(const Types& x, const PoolAttributes& pool) {
  expect(max_pool_type(x, pool)[0] == x[1], "the pool's output type");
  return {x[0]};
}

/// Picks from the cotangent where each window of the image has its first maximum. Going from the last axis to
/// the first keeps the row-major order.
Values max_pool_gradient_gradient(const Backward& b, const PoolAttributes& pool) {
  const Ints ones(b.input(0).rank(), 1);
  const PadAttributes margins{
      .low = joined(Ints{0}, pool.low, Ints{0}), .high = joined(Ints{0}, pool.high, Ints{0}), .step = ones};
  const auto padded = [&](Value x) { return apply(pad_op, {x}, margins); };
  Value picked = padded(b.cotangent()), best = padded(b.input(0));
  const Value is_inside = greater(padded(full_like(b.input(0), 1)), 0);
  best = select(is_inside, best, full_like(best, -std::numeric_limits<double>::infinity()));
  for (std::size_t axis = pool.window.size(); axis > 0; --axis) {
    const Value image = best, cotangent = picked;
    const auto at_offset = [&](Value x, std::int64_t offset) {
      Ints start(x.rank(), 0), stop = x.shape(), step = ones;
      start[axis] = offset;
      stop[axis] += offset + 1 - pool.window[axis - 1];
      step[axis] = pool.strides[axis - 1];
      return slice(x, start, stop, step);
    };
    best = at_offset(image, 0);
    picked = at_offset(cotangent, 0);
    for (std::int64_t offset = 1; offset < pool.window[axis - 1]; ++offset) {
      const Value candidate = at_offset(image, offset);
      picked = select(greater(candidate, best), at_offset(cotangent, offset), picked);
      best = maximum(candidate, best);
    }
  }
  return {Value{}, picked};
}

Types average_pool_type(const Types& x, const PoolAttributes& pool) {
  Types pooled = max_pool_type(x, pool);
  for (std::size_t i = 0; i < pool.window.size(); ++i)
    expect(std::max(pool.low[i], pool.high[i]) < pool.window[i], "padding that is narrower than the window");
  return pooled;
}

Values average_pool_gradient(const Backward& b, const PoolAttributes& pool) {
  return {apply(average_pool_gradient_op, {b.cotangent()}, {pool, b.input().shape()})};
}

Types average_pool_gradient_type(const Types& x, const PoolGradientAttributes& attributes) {
  const Type image{x[0].dtype, attributes.shape};
  expect(average_pool_type({image}, attributes.pool) == x, "the pool's output type");
  return {image};
}

Values average_pool_gradient_gradient(const Backward& b, const PoolGradientAttributes& attributes) {
  return {apply(average_pool_op, {b.cotangent()}, attributes.pool)};
}

}  // namespace

constinit const OpWith<ConvAttributes> conv_op({.name = "conv",
                                                .operands = 2,
                                                .traits = {Trait::needs_elements},
                                                .infer = conv_type,
                                                .verify = verify_conv,
                                                .gradient = conv_gradient,
                                                .flops = conv_flops});

constinit const OpWith<ConvGradientAttributes> conv_input_gradient_op({.name = "conv_input_gradient",
                                                                       .operands = 2,
                                                                       .traits = {Trait::needs_elements},
                                                                       .infer = input_gradient_type,
                                                                       .verify = verify_conv_gradient,
                                                                       .gradient = input_gradient_gradient,
                                                                       .flops = conv_flops});

constinit const OpWith<ConvGradientAttributes> conv_kernel_gradient_op({.name = "conv_kernel_gradient",
                                                                        .operands = 2,
                                                                        .traits = {Trait::needs_elements},
                                                                        .infer = kernel_gradient_type,
                                                                        .verify = verify_conv_gradient,
                                                                        .gradient = kernel_gradient_gradient,
                                                                        .flops = conv_flops});

constinit const OpWith<PoolAttributes> max_pool_op({.name = "max_pool",
                                                    .operands = 1,
                                                    .traits = {Trait::needs_elements},
                                                    .infer = max_pool_type,
                                                    .verify = verify_pool,
                                                    .gradient = max_pool_gradient});

constinit const OpWith<PoolAttributes> max_pool_gradient_op({.name = "max_pool_gradient",
                                                             .operands = 2,
                                                             .traits = {Trait::needs_elements},
                                                             .infer = max_pool_gradient_type,
                                                             .verify = verify_pool,
                                                             .gradient = max_pool_gradient_gradient});

constinit const OpWith<PoolAttributes> average_pool_op({.name = "average_pool",
                                                        .operands = 1,
                                                        .traits = {Trait::needs_elements},
                                                        .infer = average_pool_type,
                                                        .verify = verify_pool,
                                                        .gradient = average_pool_gradient});

constinit const OpWith<PoolGradientAttributes> average_pool_gradient_op(
    {.name = "average_pool_gradient",
     .operands = 1,
     .traits = {Trait::needs_elements},
     .infer = average_pool_gradient_type,
     .verify = verify_pool_gradient,
     .gradient = average_pool_gradient_gradient});

std::optional<ForwardConv> forward_conv_of(const Node& node) {
  const auto operand = [&](int index) { return node.inputs[index].shape(); };
  if (const auto* conv = node.as(conv_op))
    return ForwardConv{*conv, operand(0), operand(1), node.types[0].shape};
  if (const auto* gradient = node.as(conv_input_gradient_op))
    return ForwardConv{gradient->conv, gradient->shape, operand(1), operand(0)};
  if (const auto* gradient = node.as(conv_kernel_gradient_op))
    return ForwardConv{gradient->conv, operand(0), gradient->shape, operand(1)};
  return std::nullopt;
}

}  // namespace octavo::ir
