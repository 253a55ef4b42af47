#pragma once

// The vector loops that fused kernels are made of. Every element is one 32-bit lane: 16-bit floats are held
// as float32, uint8 as int32, and a boolean as all ones or all zeros.

#include <cstdint>

#include "ir/ops.h"

namespace octavo::cpu {

using Lane = std::uint32_t;

/// Lane loops may read and write up to the next multiple of this.
inline constexpr std::int64_t lane_multiple = 64;

/// `out` may be one of the operands. Unused operands are ignored.
using LaneLoop = void (*)(const Lane* a, const Lane* b, const Lane* c, const Lane* d, Lane* out,
                          std::int64_t count);
LaneLoop find_lane_loop(const ir::Op& op, DType operand, DType result);
/// One loop, if there is one, for two ops on floats: `outer`, with the result of `inner` as its operand
/// number `place`. It takes the operands of `inner` and then the others of `outer`, and rounds as two loops
/// would.
LaneLoop find_pair_loop(const ir::Op& inner, const ir::Op& outer, int place);

/// Reads exactly `count` elements, `stride` apart. May write a whole vector past `count` lanes.
using LoadLoop = void (*)(const std::byte* from, std::int64_t stride, Lane* to, std::int64_t count);
LoadLoop find_load_loop(DType dtype);

/// Writes exactly `count` dense elements.
using StoreLoop = void (*)(const Lane* from, std::byte* to, std::int64_t count);
StoreLoop find_store_loop(DType dtype);

/// Folds exactly `count` lanes into as many totals (`stride` 1) or into a single one (`stride` 0).
using FoldLoop = void (*)(const Lane* from, Lane* totals, std::int64_t stride, std::int64_t count);
FoldLoop find_fold_loop(const ir::Op& reduction, DType dtype);

}  // namespace octavo::cpu
