#include "engine/cpu/kernels/matmul/ops.h"

namespace octavo::cpu {
namespace {

ir::Types fused_type(const ir::Types& x, const FusedMatmulAttributes& fused) {
  return ir::matmul_op.record.infer.value(x, fused.matmul);
}

ir::Types packed_type(const ir::Types&, const PackRightAttributes& b) {
  return {{float32, {packed_floats(b.depth, b.columns, b.arithmetic())}}};
}

double fused_flops(const ir::Node& node, const FusedMatmulAttributes& fused) {
  return ir::matmul_op.record.flops(node, fused.matmul);
}

}  // namespace

constinit const ir::OpWith<FusedMatmulAttributes> fused_matmul_op(
    {.name = "fused_matmul", .operands = {2, 5}, .infer = fused_type, .flops = fused_flops});
constinit const ir::OpWith<PackRightAttributes> pack_right_op({.name = "pack_right",
                                                               .operands = 1,
                                                               .infer = packed_type});

Matmul matmul_of(const ir::Node& node) {
  const auto* plain = node.as(ir::matmul_op);
  const FusedMatmulAttributes fused =
      plain != nullptr ? FusedMatmulAttributes{*plain} : *node.as(fused_matmul_op);
  const ir::Value result = node.result();
  return {.stack = result.rank() == 3 ? result.dim(0) : 1,
          .rows = result.dim(-2),
          .depth = node.inputs[0].dim(fused.matmul.transpose_a ? -2 : -1),
          .columns = result.dim(-1),
          .transpose_a = fused.matmul.transpose_a,
          .transpose_b = fused.matmul.transpose_b,
          .has_bias = fused.bias,
          .relu = fused.relu,
          .has_relu_mask = fused.relu_mask,
          .arithmetic = arithmetic_of(node),
          .packed_b = fused.packed_b,
          .ceiling = static_cast<float>(fused.ceiling)};
}

}  // namespace octavo::cpu
