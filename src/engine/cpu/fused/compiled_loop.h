#pragma once

// Runs of elementwise ops as one loop of machine code, so that the values between them stay in the
// processor's registers. Each op gives the same bits as its loop in `lanes.h`, which serves wherever nothing
// is compiled.

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/cpu/fused/lanes.h"

namespace octavo::cpu {

/// They take floats, except for those that work on bits and those whose names say otherwise.
enum class LaneOp : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  negate,
  abs,
  sqrt,
  sigmoid,
  equal,
  less,
  less_equal,
  select,
  bit_and,
  bit_or,
  add_integers,
  hash,
  shift_right,
  from_boolean,
  from_int32
};

/// The form in which an op can be compiled, if it has one.
std::optional<LaneOp> find_lane_op(const ir::Op& op, DType operand, DType result);

/// False for an op with so many instructions that its own loop, on wider vectors, is the quicker.
bool gains_from_compiling(LaneOp op);

/// Values are named by their slots in a table of addresses. Even one that is not stored needs memory there.
struct LoopPlan {
  struct Step {
    LaneOp op;
    std::array<int, 3> operands;  // those that it does not use repeat the last
    int target;
    bool is_stored;
    auto operator<=>(const Step&) const = default;
  };
  enum class Hint : std::uint8_t {
    scalar,   // all of its lanes are equal
    number,   // a scalar that is no NaN
    zero,     // a scalar with no bit set
    streamed  // the memory after it will be wanted soon
  };

  std::vector<Step> steps;
  std::map<int, Hint> hints;
  auto operator<=>(const LoopPlan&) const = default;
};

struct CompiledLoop {
  /// `count` is a positive multiple of `lane_multiple`.
  void (*run)(const Lane* const* slots, std::int64_t count) = nullptr;
};

/// Equal plans share one loop. It is null on a processor without AVX2, and where the system forbids new code.
std::shared_ptr<const CompiledLoop> compile_loop(const LoopPlan& plan);

}  // namespace octavo::cpu
