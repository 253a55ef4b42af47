#pragma once

// The ops that `fuse_matmuls` and `pack_constants` bring into a graph. They exist in this engine only.

#include "engine/cpu/kernels/matmul/matmul.h"
#include "ir/ops.h"

namespace octavo::cpu {

/// What follows the matmul, in this order.
struct FusedMatmulAttributes {
  ir::MatmulAttributes matmul{};
  bool bias = false;  // a further operand is added to every row
  bool relu = false;
  double ceiling = no_ceiling;
  bool relu_mask = false;  // the result is zero wherever a further operand is not positive
  bool packed_b = false;   // the last operand is the second once more, from `pack_right_op`
  OCTAVO_FIELDS(matmul, bias, relu, ceiling, relu_mask, packed_b)
};
extern const ir::OpWith<FusedMatmulAttributes> fused_matmul_op;

/// For a node of that op or of `ir::matmul_op`.
Matmul matmul_of(const ir::Node& node);

struct PackRightAttributes {
  std::int64_t depth = 0, columns = 0;
  bool transposed = false, in_bfloat16 = false;
  OCTAVO_FIELDS(depth, columns, transposed, in_bfloat16)

  Arithmetic arithmetic() const { return in_bfloat16 ? Arithmetic::bfloat16 : Arithmetic::fast; }
};
/// Runs `pack_right`.
extern const ir::OpWith<PackRightAttributes> pack_right_op;

}  // namespace octavo::cpu
