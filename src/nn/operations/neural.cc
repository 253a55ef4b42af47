// Normalizations, cross-entropies and attention.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/operations/arguments.h"
#include "octavo/activations.h"
#include "octavo/attention.h"
#include "octavo/ops.h"
#include "tensor/ops/along_axis.h"
#include "tensor/ops/layer_norm.h"
#include "tensor/ops/promotion.h"

namespace octavo {
namespace {

using Call = const OperationCall&;
using In = const Tensor&;

constexpr double keras_epsilon = 1e-7;

double epsilon_of(Call call) {
  return call.option("epsilon").is_null() ? keras_epsilon : call.option("epsilon").as_double();
}

Tensors mean_and_variance(Call call) {
  const Operand x = call.operand(0);
  const Axes axes = axes_of(x, call.option("axes"));
  const Tensor wide = cast(x.tensor, float32), centre = mean(wide, axes, true);
  Tensors moments{centre, mean(square(wide - centre), axes, true)};
  for (Tensor& moment : moments)
    moment = cast(reshape(moment, reduced_shape(call, wide, axes)), floating_dtype({x.tensor}));
  return moments;
}

Tensor normalized_by_statistics(Call call) {
  const Operand x = call.operand(0);
  const std::int64_t axis = axis_of(x, call.option("axis"));
  const auto by_channel = [&](std::size_t index) {
    return laid_along(unbatched(call.operand(index), "a batch of statistics"), axis, x.tensor.rank());
  };
  Tensor factor = rsqrt(by_channel(2) + epsilon_of(call));
  if (!call.argument(4).is_null()) factor = factor * by_channel(4);
  const Tensor shift = -by_channel(1) * factor;
  return x.tensor * factor + (call.argument(3).is_null() ? shift : shift + by_channel(3));
}

Tensor normalized_by_rms(Call call) {
  const Operand x = call.operand(0);
  LayerNorm options{axes_of(x, call.option("axis")), epsilon_of(call), false};
  if (!call.argument(1).is_null()) {
    if (call.operand(1).is_batch) axes_of(call.operand(1), call.option("axis"));
    options.scale = aligned(call, 2)[1];
  }
  return cast(layer_norm(x.tensor, options), x.tensor.dtype());
}

Tensor normalized_by_layer(Call call) {
  const Operand x = call.operand(0);
  const Axes axes = axes_of(x, call.option("axis"));
  const auto spread = [&](std::size_t index) {
    if (call.argument(index).is_null()) return Tensor();
    Operand given = call.operand(index);
    if (given.is_batch && !x.is_batch) refuse_mixing_rows("a batch of scales for a constant");
    if (given.tensor.rank() != x.tensor.rank() && axes != Axes{x.tensor.rank() - 1}) {
      Shape shape(x.tensor.rank(), 1);
      for (const std::int64_t axis : axes) shape[axis] = x.tensor.dim(axis);
      given.tensor = reshape(unbatched(given, "a batch of scales with fewer axes"), shape);
    }
    return aligned({x, given})[1];
  };
  const Tensor scale = spread(1);
  if (call.option("rms_scaling") != true)
    return cast(layer_norm(x.tensor, {axes, epsilon_of(call), true, scale, spread(2)}), x.tensor.dtype());
  const Tensor wide = cast(x.tensor, float32), centred = wide - mean(wide, axes, true);
  const Tensor result = wide * rsqrt(mean(square(centred), axes, true) + epsilon_of(call));
  return cast(scale.defined() ? result * scale : result, x.tensor.dtype());
}

/// The target and the output, which must have one shape.
Tensors alike(Call call) {
  Tensors x = aligned(call, 2);
  if (x[0].shape() != x[1].shape())
    refuse("the operands must have one shape, not {} and {}", to_string(x[0].shape()),
           to_string(x[1].shape()));
  return x;
}

Tensor binary_entropy(Call call) {
  const Tensors x = alike(call);
  if (call.option("from_logits") == true) return -x[0] * log_sigmoid(x[1]) - (1 - x[0]) * log_sigmoid(-x[1]);
  const Tensor chance = clip(x[1], keras_epsilon, 1 - keras_epsilon);
  return -x[0] * log(chance) - (1 - x[0]) * log(1 - chance);
}

Tensor entropy_against(Call call, In target, std::int64_t axis) {
  const Tensor output = call.x(1);
  const Tensor logs = call.option("from_logits") == true
                          ? log_softmax(output, axis)
                          : log(clip(output / sum(output, {axis}, true), keras_epsilon, 1 - keras_epsilon));
  return -sum(target * logs, {axis});
}

Tensor categorical_entropy(Call call) {
  const bool is_batch = has_batch({call.operand(0), call.operand(1)});
  return entropy_against(call, alike(call)[0], axis_of({call.x(1), is_batch}, call.option("axis")));
}

Tensor sparse_entropy(Call call) {
  const Operand labels = call.operand(0), output = call.operand(1);
  const std::int64_t rank = output.tensor.rank();
  const std::int64_t axis = axis_of({output.tensor, has_batch({labels, output})}, call.option("axis"));
  const Tensor ids = labels.tensor.rank() == rank ? squeeze(labels.tensor, -1) : labels.tensor;
  if (ids.shape() != sizes_of(output.tensor, other_axes(rank, {axis})))
    refuse("targets of shape {} do not suit outputs of shape {}", to_string(ids.shape()),
           to_string(output.tensor.shape()));
  const Tensor target = move_axis(one_hot(ids, output.tensor.dim(axis)), rank - 1, axis);
  return entropy_against(call, aligned({{target, labels.is_batch}, output})[0], axis);
}

Tensor present_classes(Call call) {
  const Operand ids = call.operand(0);
  const std::int64_t rank = ids.tensor.rank(),
                     classes = checked_count(call.option("num_classes").as_int(), "num_classes");
  const Tensor flags = one_hot(with_own_axes(ids, 1), classes, call.dtype_or(float32));
  const Tensor placed = move_axis(flags, rank, axis_of({flags, ids.is_batch}, call.option("axis")));
  return cast(max(placed, {rank > 1 ? 1 : 0}), flags.dtype());
}

/// Keras's threshold sums the running sums within the support, where the paper takes the last of them.
Tensor sparse_maximum(Call call) {
  const auto [x, axis] = tensor_and_axis(call);
  const Tensor falling = -sort(-as_float(x), axis), sums = cumsum(falling, axis);
  const Tensor support = falling - (sums - 1) / laid_along(arange(x.dim(axis)) + 1, axis, x.rank()) > 0;
  return maximum(x - (sum(where(support, sums, 0), {axis}, true) - 1) / sum(support, {axis}, true), 0);
}

Tensor peak_signal_to_noise(Call call) {
  if (has_batch({call.operand(0), call.operand(1)})) refuse_mixing_rows("a mean over all elements");
  const Tensors x = alike(call);
  const double peak = 20 * std::log10(call.option("max_val").as_double());
  return peak - log(mean(square(x[0] - x[1]))) * (10 / std::numbers::ln10);
}

/// Spelled out, for what the attention op does not take: a bias, or a scale that is a tensor.
Tensor attention_with_bias(const Tensors& x, In bias, In scale, const DotProductAttentionOptions& options) {
  const std::int64_t heads = x[0].dim(2), groups = x[1].dim(2);
  if (groups == 0 || heads % groups != 0)
    refuse("{} heads of queries cannot share {} of keys", heads, groups);
  const Tensor shared = floor_divide(arange(heads), heads / groups);
  const Tensor keys = transpose(take(x[1], shared, 2), {0, 2, 3, 1}),
               values = transpose(take(x[2], shared, 2), {0, 2, 1, 3});
  Tensor scores = cast(matmul(transpose(x[0], {0, 2, 1, 3}), keys), float32) * scale + bias;
  const double excluded = -0.7 * std::numeric_limits<float>::max();
  if (options.mask.defined()) scores = where(options.mask, scores, excluded);
  if (options.is_causal) scores = where(causal_mask(x[0].dim(1), x[1].dim(1)), scores, excluded);
  return transpose(matmul(cast(softmax(scores), values.dtype()), values), {0, 2, 1, 3});
}

Tensor attended(Call call) {
  Operands operands{call.operand(0), call.operand(1), call.operand(2)};
  for (const Operand& operand : operands) {
    if (operand.tensor.rank() != 4)
      refuse("attention takes (batch, steps, heads, width), not {}", to_string(operand.tensor.shape()));
  }
  for (std::size_t i = 3; i < 6; ++i) {
    if (!call.argument(i).is_null()) operands.push_back(call.operand(i));
  }
  const Tensors x = aligned(operands);
  DotProductAttentionOptions options{.is_causal = call.option("is_causal") == true};
  if (!call.argument(4).is_null()) options.mask = cast(call.x(4), boolean);
  const Config &bias = call.argument(3), &scale = call.argument(5);
  if (scale.is_number()) options.scale = scale.as_double();
  if (bias.is_null() && (scale.is_null() || scale.is_number()))
    return dot_product_attention(x[0], x[1], x[2], options);
  return attention_with_bias(
      x, bias.is_null() ? Tensor(0) : call.x(3),
      scale.is_null() ? Tensor(1 / std::sqrt(static_cast<double>(x[1].dim(3)))) : call.x(5), options);
}

}  // namespace

void add_neural_operations(OperationTable& table) {
  const std::vector<std::string> compared{"target", "output"};
  const Config::Object over_classes{{"from_logits", false}, {"axis", -1}};
  table.in_module("keras.src.ops.nn");
  table.add_parts("Moments", {{"axes", {}}, {"keepdims", false}}, mean_and_variance);
  table.add("BatchNorm", {"x", "mean", "variance", "offset", "scale"}, {{"axis", {}}, {"epsilon", 1e-3}},
            normalized_by_statistics);
  table.add("RMSNorm", {"x", "scale"}, {{"axis", -1}, {"epsilon", {}}}, normalized_by_rms);
  table.add("LayerNorm", {"x", "gamma", "beta"}, {{"axis", -1}, {"epsilon", {}}, {"rms_scaling", false}},
            normalized_by_layer);
  table.add("BinaryCrossentropy", compared, {{"from_logits", false}}, binary_entropy);
  table.add("CategoricalCrossentropy", compared, over_classes, categorical_entropy);
  table.add("SparseCategoricalCrossentropy", compared, over_classes, sparse_entropy);
  table.add("MultiHot", {"inputs"}, {{"num_classes", {}}, {"axis", -1}, {"dtype", {}}}, present_classes);
  table.add("Sparsemax", {"x"}, {{"axis", -1}}, sparse_maximum);
  table.add("PSNR", {"x1", "x2"}, {{"max_val", {}}}, peak_signal_to_noise);
  table.add("DotProductAttention", {"query", "key", "value", "bias", "mask", "scale"},
            {{"is_causal", false}, {"flash_attention", {}}}, attended);
}

}  // namespace octavo
