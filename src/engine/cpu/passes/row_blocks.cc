#include "engine/cpu/passes/row_blocks.h"

#include <algorithm>

#include "engine/cpu/kernels/conv/method.h"
#include "engine/cpu/kernels/conv/ops.h"
#include "engine/cpu/kernels/matmul/ops.h"
#include "engine/cpu/kernels/moments.h"

namespace octavo::cpu {
namespace {

RowSplit cut_everything(const ir::Node& node) { return {std::vector<bool>(node.inputs.size(), true)}; }

/// Each block must move several times as many floats as it spends on the weights.
RowSplit limited_by_weights(RowSplit split, std::int64_t moved, std::int64_t weights) {
  split.most_blocks = moved / (4 * std::max<std::int64_t>(weights, 1));
  return split;
}

std::optional<RowSplit> split_matmul(const ir::Node& node, const ir::MatmulAttributes& matmul) {
  const std::int64_t a = node.inputs[0].type().size(), b = node.inputs[1].type().size(),
                     c = node.types[0].size();
  if (node.result().rank() != 2) return std::nullopt;
  RowSplit split = cut_everything(node);
  if (matmul.transpose_a) {
    if (matmul.transpose_b || node.inputs.size() > 2) return std::nullopt;
    split.total = 0;
    return limited_by_weights(split, a + b, c);
  }
  for (std::size_t i = 1; i < node.inputs.size(); ++i)
    split.is_cut[i] = i > 1 && node.inputs[i].type().size() == c;
  return limited_by_weights(split, a + c, b);
}

std::optional<RowSplit> split_conv(const ir::Node& node, const conv::Convolution& c) {
  RowSplit split = cut_everything(node);
  if (c.for_image || !c.is_backward()) split.is_cut[c.for_kernel ? 2 : 1] = false;
  if (c.bias) split.is_cut[2] = false;
  if (c.for_kernel) split.total = c.for_image ? 1 : 0;
  const conv::Geometry& g = c.geometry;
  constexpr std::int64_t transform_growth = 4;
  const bool transforms = conv::choose_method(c).value().algorithm == conv::Algorithm::spectral;
  return limited_by_weights(split, g.batch * (g.input_pixels() * g.channels + g.output_pixels() * g.filters),
                            c.kernel_floats() * (transforms ? transform_growth : 1));
}

bool keeps_rows_apart(const ir::Node& node) {
  if (const auto* slice = node.as(ir::slice_op))
    return node.result().dim(0) == node.inputs[0].dim(0) && slice->step[0] == 1;
  if (const auto* pad = node.as(ir::pad_op))
    return pad->low[0] == 0 && pad->high[0] == 0 && pad->step[0] == 1;
  if (const auto* concatenate = node.as(ir::concatenate_op)) return concatenate->axis > 0;
  if (node.is(ir::reshape_op)) return node.inputs[0].rank() > 0;
  return node.has(ir::Trait::elementwise) || node.is(ir::constant_op) || node.is(image_moments_op) ||
         node.is(ir::max_pool_op) || node.is(ir::max_pool_with_argmax_op) || node.is(ir::unpool_op) ||
         node.is(ir::average_pool_op) || node.is(ir::average_pool_gradient_op);
}

ir::Attributes attributes_for_block(const ir::Node& node, std::int64_t blocks) {
  const auto cut = [&]<class A>(const A* whole, Ints A::*shape) {
    A attributes = *whole;
    (attributes.*shape)[0] /= blocks;
    return ir::Attributes(attributes);
  };
  if (const auto* a = node.as(ir::constant_op)) return cut(a, &ir::ConstantAttributes::shape);
  if (const auto* a = node.as(ir::broadcast_op)) return cut(a, &ir::BroadcastAttributes::shape);
  if (const auto* a = node.as(ir::reshape_op)) return cut(a, &ir::ReshapeAttributes::shape);
  if (const auto* a = node.as(ir::slice_op)) return cut(a, &ir::SliceAttributes::stop);
  if (const auto* a = node.as(ir::unpool_op)) return cut(a, &ir::PoolGradientAttributes::shape);
  if (const auto* a = node.as(ir::average_pool_gradient_op))
    return cut(a, &ir::PoolGradientAttributes::shape);
  if (const auto* a = node.as(conv::fused_conv_op)) return cut(a, &conv::FusedConvAttributes::image);
  return node.attributes;
}

}  // namespace

std::optional<RowSplit> row_split_of(const ir::Node& node) {
  if (node.types.empty()) return std::nullopt;
  if (node.has(ir::Trait::reduction)) {
    const Ints& axes = node.attributes.get<ir::AxesAttributes>().axes;
    if (!axes.empty() && axes[0] > 0) return cut_everything(node);
    if (axes.empty() || !node.is(ir::reduce_sum_op) || !is_float32(node)) return std::nullopt;
    return limited_by_weights({{true}, 0}, node.inputs[0].type().size(), node.types[0].size());
  }
  if (node.result().rank() == 0) return std::nullopt;
  if (const auto* broadcast = node.as(ir::broadcast_op))
    return RowSplit{{!broadcast->axes.empty() && broadcast->axes[0] == 0 && node.inputs[0].dim(0) > 1}};
  if (const auto* fused = node.as(fused_matmul_op))
    return fused->packed_b ? std::nullopt : split_matmul(node, fused->matmul);
  if (const auto* fused = node.as(conv::fused_conv_op)) return split_conv(node, conv::convolution_of(*fused));
  return keeps_rows_apart(node) ? std::optional(cut_everything(node)) : std::nullopt;
}

bool can_cut(const ir::Node& node, std::int64_t blocks) {
  const RowSplit split = row_split_of(node).value();
  if (blocks > split.most_blocks || (split.total != 0 && node.result().dim(0) % blocks != 0)) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (split.is_cut[i] && node.inputs[i].dim(0) % blocks != 0) return false;
  }
  if (!node.is(conv::fused_conv_op)) return true;
  const ir::Attributes smaller = attributes_for_block(node, blocks);
  const conv::Convolution whole = conv::convolution_of(*node.as(conv::fused_conv_op));
  const std::optional<conv::Method> method =
      conv::choose_method(conv::convolution_of(smaller.get<conv::FusedConvAttributes>()));
  return method &&
         (!whole.prepared_kernel || to_string(*method) == to_string(conv::choose_method(whole).value()));
}

ir::Values add_for_block(ir::Graph& graph, const ir::Node& node, const ir::Values& operands,
                         std::int64_t blocks) {
  return graph.add(*node.op, operands, attributes_for_block(node, blocks));
}

}  // namespace octavo::cpu
