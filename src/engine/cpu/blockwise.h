#pragma once

#include "engine/cpu/kernel.h"

namespace octavo::cpu {

/// Runs `body` on equal blocks of rows, each on one thread, so that the values inside it stay in the caches.
/// An operand of its parameter's type is given whole, and any other is cut along its first axis.
struct BlockwiseAttributes {
  ir::Body body{};
  std::int64_t blocks = 2;
  std::int64_t totals = 0;  // so many results, the last, are summed over the blocks; the others are joined
  OCTAVO_FIELDS(body, blocks, totals)
};
extern const ir::OpWith<BlockwiseAttributes> blockwise_op;

}  // namespace octavo::cpu
