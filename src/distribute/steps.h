#pragma once

// Running a function on the replicas: once, on one batch, or in a loop over several.

#include "distribute/feed.h"

namespace octavo {

using detail::StepArguments;

inline Replicas replicas_of(const Strategy& strategy) {
  return {strategy.devices(), strategy.process_index(), strategy.num_processes()};
}

std::vector<PerReplica> run_replicated(detail::FunctionState& function, const Replicas& replicas,
                                       const StepArguments& arguments);

std::vector<PerReplica> run_on_batch(detail::FunctionState& step, const Replicas& replicas,
                                     const Batch& batch, const StepArguments& others = {});

/// Which stacks of batches a loop on the device steps through. The others take a launch for each step.
enum class Loop : std::uint8_t { any_count, full_stacks, none };

Loop loop_for(const engine::Capabilities& engine);

struct Stacking {
  std::int64_t slots = 1;  // how many batches are sent together
  Loop loop = Loop::any_count;
};

/// Runs the step on one stack of at most `steps` of the feed's batches. Returns how many it held.
std::int64_t run_on_batches(detail::FunctionState& step, const Replicas& replicas, detail::Feed& feed,
                            std::int64_t steps, Stacking stacking, const StepArguments& others = {});

/// The program that `run_on_batches` would launch for a full stack of batches whose per-replica parts have
/// these types. They have no padding, unless `replica_rows` says how many rows of each are real.
Traced trace_on_batches(detail::FunctionState& step, int replicas, const ir::Types& parts,
                        Stacking stacking = {}, Ints replica_rows = {});

/// As many of `wanted` slots as keep a stack of such batches within `most_bytes` on each device, and at least
/// one.
std::int64_t affordable_slots(const ir::Types& parts, std::int64_t wanted,
                              std::int64_t most_bytes = 512 << 20);

}  // namespace octavo
