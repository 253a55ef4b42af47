// Gives the packing of a constant weight a node of its own, which then runs once and not in every call.

#include "engine/cpu/kernels/conv/gathered.h"
#include "engine/cpu/kernels/conv/method.h"
#include "engine/cpu/kernels/conv/ops.h"
#include "engine/cpu/kernels/matmul/ops.h"
#include "engine/cpu/passes/constants.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

/// The packed copy takes memory, which is repaid only where packing is a good part of the work.
bool gains_from_packed_weights(const Matmul& matmul) {
  const std::int64_t most_rows = matmul.arithmetic == Arithmetic::bfloat16 ? 1024 : 512;
  return matmul.stack == 1 && !is_thin(matmul) && matmul.rows <= most_rows;
}

ir::Value packed_weights(ir::Value weights, const Matmul& matmul) {
  return ir::apply(
      pack_right_op, {weights},
      {matmul.depth, matmul.columns, matmul.transpose_b, matmul.arithmetic == Arithmetic::bfloat16});
}

std::optional<ir::Values> with_packed_matrix(const ir::Node& node, ir::Rewriter& to) {
  const Matmul matmul = matmul_of(node);
  if (!gains_from_packed_weights(matmul)) return std::nullopt;
  FusedMatmulAttributes attributes = *node.as(fused_matmul_op);
  attributes.packed_b = true;
  ir::Values inputs = to[node.inputs];
  inputs.push_back(packed_weights(inputs[1], matmul));
  return to.graph().add(fused_matmul_op, inputs, attributes);
}

std::optional<ir::Values> with_prepared_kernel(const ir::Node& node, ir::Rewriter& to) {
  conv::FusedConvAttributes attributes = *node.as(conv::fused_conv_op);
  const conv::Convolution c = convolution_of(attributes);
  if (c.is_backward()) return std::nullopt;
  const conv::Algorithm algorithm = conv::choose_method(c).value().algorithm;
  ir::Values inputs = to[node.inputs];
  if (algorithm == conv::Algorithm::spectral) {
    inputs[1] = ir::apply(conv::transform_kernel_op, {inputs[1]}, attributes);
  } else if (algorithm == conv::Algorithm::gathered && gains_from_packed_weights(conv::forward_matmul(c))) {
    inputs[1] = packed_weights(inputs[1], conv::forward_matmul(c));
  } else {
    return std::nullopt;
  }
  attributes.prepared_kernel = true;
  return to.graph().add(conv::fused_conv_op, inputs, attributes);
}

}  // namespace

ir::Body pack_constants(const ir::Graph& graph) {
  const ValueSet constants = find_constants(graph);
  return rewrite(graph, [&](const ir::Node& node, ir::Rewriter& to) -> std::optional<ir::Values> {
    if (!node.is(fused_matmul_op) && !node.is(conv::fused_conv_op)) return std::nullopt;
    if (!constants.contains(node.inputs[1]) || constants.contains(node.result())) return std::nullopt;
    return node.is(fused_matmul_op) ? with_packed_matrix(node, to) : with_prepared_kernel(node, to);
  });
}

}  // namespace octavo::cpu
