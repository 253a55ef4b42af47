#pragma once

// The vector loops that fused kernels are made of. Every element is one 32-bit lane: 16-bit floats are held
// as float32, uint8 as int32, and a boolean as all ones or all zeros.

#include <array>
#include <cstdint>
#include <utility>

#include "ir/ops.h"

namespace octavo::cpu {

using Lane = std::uint32_t;

/// Lane loops may read and write up to the next multiple of this.
inline constexpr std::int64_t lane_multiple = 64;

/// In a vector of the instruction set that the loops use.
std::int64_t lanes_per_vector();

/// The steps of `hash_op` after the key: each mixes in a shifted copy, and then multiplies.
inline constexpr std::array<std::pair<int, Lane>, 3> hash_rounds{
    {{16, 0x85ebca6bU}, {13, 0xc2b2ae35U}, {16, 1}}};

/// `out` may be one of the operands. Unused operands are ignored.
using LaneLoop = void (*)(const Lane* a, const Lane* b, const Lane* c, Lane* out, std::int64_t count);
LaneLoop find_lane_loop(const ir::Op& op, DType operand, DType result);

/// Reads exactly `count` elements, `stride` apart. May write a whole vector past `count` lanes.
using LoadLoop = void (*)(const std::byte* from, std::int64_t stride, Lane* to, std::int64_t count);
LoadLoop find_load_loop(DType dtype);

/// Counts up from `first` in steps of `stride`. May write a whole vector past `count` lanes.
void fill_sequence(Lane first, Lane stride, Lane* to, std::int64_t count);

/// Writes exactly `count` dense elements.
using StoreLoop = void (*)(const Lane* from, std::byte* to, std::int64_t count);
StoreLoop find_store_loop(DType dtype);

/// Folds exactly `count` lanes into as many totals (`stride` 1) or into a single one (`stride` 0).
using FoldLoop = void (*)(const Lane* from, Lane* totals, std::int64_t stride, std::int64_t count);
FoldLoop find_fold_loop(const ir::Op& reduction, DType dtype);

}  // namespace octavo::cpu
