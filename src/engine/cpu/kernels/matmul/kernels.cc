#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/matmul/matmul.h"
#include "engine/cpu/kernels/matmul/ops.h"

namespace octavo::cpu {
namespace {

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
          .arithmetic = arithmetic_of(node)};
}

bool suits_thin_kernel(const ir::Node& node) { return is_float32(node) && is_thin(matmul_of(node)); }

template <Kernel (*make)(const Matmul&)>
Kernel make_matmul(const ir::Node& node) {
  const Matmul matmul = matmul_of(node);
  Kernel kernel = make(matmul);
  if (matmul.has_relu_mask) kernel.overwrites = {{.input = static_cast<int>(node.inputs.size()) - 1}};
  return kernel;
}

}  // namespace

std::vector<KernelRecord> matmul_kernels() {
  return {{&ir::matmul_op, make_matmul<make_thin_matmul>, suits_thin_kernel},
          {&ir::matmul_op, make_matmul<make_blocked_matmul>, is_float32},
          {&fused_matmul_op, make_matmul<make_thin_matmul>, suits_thin_kernel},
          {&fused_matmul_op, make_matmul<make_blocked_matmul>, is_float32}};
}

}  // namespace octavo::cpu
