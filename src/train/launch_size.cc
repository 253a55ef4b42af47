#include "train/launch_size.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/numbers.h"
#include "ir/analysis.h"
#include "ir/ops.h"
#include "ir/passes/expand.h"
#include "ir/passes/simplify.h"
#include "octavo/error.h"

namespace octavo {
namespace {

std::int64_t default_slots(const ir::Graph& step, const engine::Capabilities& engine,
                           const ir::Types& parts) {
  constexpr std::int64_t most_steps = 64, most_stack_bytes = 64 << 20;

  const auto by_work =
      static_cast<std::int64_t>(engine.flops_per_launch / std::max(ir::count_flops(step), 1.0));
  return affordable_slots(parts, std::clamp<std::int64_t>(by_work, 1, most_steps), most_stack_bytes);
}

bool has_scan(const ir::Graph& step) {
  const ir::Body primitives = ir::expand(step, [](const ir::Node&) { return false; });
  return std::ranges::any_of(primitives->nodes(), [](const ir::Node& node) { return node.is(ir::scan_op); });
}

std::int64_t largest_divisor(std::int64_t number, std::int64_t most) {
  while (number % most != 0) --most;
  return most;
}

}  // namespace

Stacking choose_stacking(const ir::Graph& step, const engine::Capabilities& engine, const ir::Types& parts,
                         std::int64_t chosen) {
  if (engine.flops_per_launch == 0 && chosen == 0) return {};
  const ir::Body graph = ir::simplify(step);
  Stacking stacking{chosen > 0 ? affordable_slots(parts, chosen) : default_slots(*graph, engine, parts),
                    loop_for(engine)};
  // A GPU unrolls a step's scans into one CUDA graph, which it could not do inside a loop. A recurrence that
  // gets a kernel instead takes longer than a launch does.
  if (stacking.loop == Loop::full_stacks && has_scan(*graph)) stacking.loop = Loop::none;
  return stacking;
}

Stacking fit_to_run(Stacking largest, std::int64_t steps, std::int64_t& compiled_slots) {
  if (largest.loop == Loop::full_stacks && steps > 0) {
    // A stack that is not full would need a second program. Small stacks are hardly worth a loop.
    const std::int64_t least = std::min<std::int64_t>(8, divide_up(largest.slots, 2));
    const std::int64_t divisor = largest_divisor(steps, largest.slots);
    if (compiled_slots < least && divisor >= least) compiled_slots = divisor;
    const std::int64_t slots = std::min(largest.slots, compiled_slots);
    if (slots >= least) return {slots, steps % slots == 0 ? Loop::full_stacks : Loop::none};
  }
  // A stack is filled whether or not its slots are used, so short runs get one that is only large enough.
  const auto enough =
      steps > 0 ? static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(steps)) : largest.slots;
  compiled_slots = std::max(compiled_slots, enough);
  return {std::min(largest.slots, compiled_slots),
          largest.loop == Loop::any_count ? Loop::any_count : Loop::none};
}

std::optional<std::string> tile_hint(std::int64_t rows_per_replica, std::int64_t replicas) {
  if (rows_per_replica % 8 == 0) return std::nullopt;
  return fmt::format(
      "{} rows per replica waste part of a TPU's tiles; use a batch size of {} (a multiple of 8 per "
      "replica), or best {}",
      rows_per_replica, round_up(rows_per_replica, 8) * replicas, round_up(rows_per_replica, 128) * replicas);
}

std::int64_t fewer_rows(std::int64_t rows, double share) {
  const auto fewer = std::max(static_cast<std::int64_t>(static_cast<double>(rows) * std::min(share, 0.5)),
                              std::min<std::int64_t>(rows - 1, 1));
  return fewer > 8 ? fewer / 8 * 8 : fewer;
}

std::string smaller_batch_advice(std::int64_t rows_per_replica, std::int64_t smaller, std::int64_t replicas) {
  if (smaller == 0) return "even one row per replica is too much";
  return fmt::format("try a batch size of {} instead of {}", smaller * replicas, rows_per_replica * replicas);
}

}  // namespace octavo
