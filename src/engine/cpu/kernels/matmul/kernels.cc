#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/matmul/matmul.h"
#include "engine/cpu/kernels/matmul/ops.h"

namespace octavo::cpu {
namespace {

bool suits_thin_kernel(const ir::Node& node) { return is_float32(node) && is_thin(matmul_of(node)); }

template <Kernel (*make)(const Matmul&)>
Kernel make_matmul(const ir::Node& node) {
  const Matmul matmul = matmul_of(node);
  Kernel kernel = make(matmul);
  if (matmul.has_relu_mask) kernel.overwrites = {{.input = matmul.has_bias ? 3 : 2}};
  return kernel;
}

Kernel make_pack_right(const ir::Node& node) {
  const PackRightAttributes b = *node.as(pack_right_op);
  const auto run = [b](const Call& call) {
    const MatrixView matrix{call.in(0), b.transposed ? b.depth : b.columns, b.transposed};
    pack_right(matrix, b.depth, b.columns, b.arithmetic(), call.out(), call.scratch);
  };
  return {.run = run, .scratch_bytes = product_scratch_bytes(b.depth, b.columns)};
}

}  // namespace

std::vector<KernelRecord> matmul_kernels() {
  return {{&ir::matmul_op, make_matmul<make_thin_matmul>, suits_thin_kernel},
          {&ir::matmul_op, make_matmul<make_blocked_matmul>, is_float32},
          {&pack_right_op, make_pack_right},
          {&fused_matmul_op, make_matmul<make_thin_matmul>, suits_thin_kernel},
          {&fused_matmul_op, make_matmul<make_blocked_matmul>, is_float32}};
}

}  // namespace octavo::cpu
