#include "distribute/steps.h"

#include <algorithm>

#include "base/fail.h"
#include "octavo/ops.h"
#include "tensor/row_tracking.h"

namespace octavo {
namespace {

using detail::FunctionState;
using detail::StepArgument;

/// The arguments are (real rows here, real rows everywhere, the batch's tensors..., any others...).
Tensors call_with_rows(const FunctionState& step, const Tensors& arguments, std::int64_t others,
                       const Ints& exact) {
  Trace::current()->rows = BatchRows{arguments[0], arguments[1], arguments.at(2).dim(0), exact};
  track_rows(subvector(arguments, 2, std::ssize(arguments) - 2 - others));
  return step.body(subvector(arguments, 2));
}

/// Runs `attempt` for any number of real rows, unless the step turns out to need their exact counts.
template <class Attempt>
auto with_rows_as_needed(FunctionState& step, const Attempt& attempt) {
  if (!step.needs_exact_rows) {
    try {
      return attempt(false);
    } catch (const NeedsExactRows&) {
      step.needs_exact_rows = true;
    }
  }
  return attempt(true);
}

FunctionState& on_one_batch(FunctionState& step, std::int64_t others, const Ints& exact) {
  return step.derived(fmt::format("batch {} and {}", to_string(exact), others), [&] {
    return [&step, others, exact](const Tensors& arguments) {
      return call_with_rows(step, arguments, others, exact);
    };
  });
}

/// `stacks` has a stack of each argument of `call_with_rows` but the last `others`, and then those.
void call_on_slot(const FunctionState& step, Tensors stacks, std::int64_t others, const Tensor& slot,
                  const Ints& exact = {}) {
  for (std::int64_t i = 0; i < std::ssize(stacks) - others; ++i) stacks[i] = take(stacks[i], slot);
  call_with_rows(step, stacks, others, exact);
}

/// Takes the number of steps, and then the stacks.
FunctionState& on_first_slots(FunctionState& step, std::int64_t others) {
  return step.derived("first slots and " + std::to_string(others), [&] {
    return [&step, others](const Tensors& given) {
      repeat(given[0], [&](const Tensor& slot) { call_on_slot(step, subvector(given, 1), others, slot); });
      return Tensors{};
    };
  });
}

FunctionState& on_all_slots(FunctionState& step, std::int64_t others) {
  return step.derived("all slots and " + std::to_string(others), [&] {
    return [&step, others](const Tensors& stacks) {
      const Tensor count = full({}, static_cast<double>(stacks[0].dim(0)), int32);
      repeat(count, [&](const Tensor& slot) { call_on_slot(step, stacks, others, slot); });
      return Tensors{};
    };
  });
}

/// The slot is counted on the device, so that a launch uploads nothing.
FunctionState& on_next_slot(FunctionState& step, std::int64_t others, const Ints& exact) {
  if (!step.next_slot.defined()) step.next_slot = Variable(Tensor(0), {.name = "slot", .trainable = false});
  return step.derived(fmt::format("next slot {} and {}", to_string(exact), others), [&] {
    return [&step, others, exact](const Tensors& stacks) {
      const Tensor slot = step.next_slot;
      call_on_slot(step, stacks, others, slot, exact);
      step.next_slot.assign(slot + 1);
      return Tensors{};
    };
  });
}

StepArguments batch_arguments(const Replicas& replicas,
                              const std::vector<std::vector<std::int64_t>>& replica_rows,
                              const Shape& leading, const std::vector<PerReplica>& values) {
  PerReplica here;
  std::vector<std::int32_t> everywhere(element_count(leading), 0);
  for (int r = 0; r < replicas.total(); ++r) {
    std::vector<std::int32_t> counts(everywhere.size(), 0);
    for (std::size_t i = 0; i < replica_rows.size(); ++i) {
      counts[i] = static_cast<std::int32_t>(replica_rows[i].at(r));
      everywhere[i] += counts[i];
    }
    if (r / std::ssize(replicas) == replicas.process) here.values.emplace_back(std::move(counts), leading);
  }
  StepArguments arguments{StepArgument(std::move(here)),
                          StepArgument(Tensor(std::move(everywhere), leading))};
  for (const PerReplica& value : values) arguments.emplace_back(value);
  return arguments;
}

/// As FunctionState::run takes them.
struct FlatArguments {
  Tensors values;
  std::vector<bool> varies;
};

FlatArguments flatten(const Replicas& replicas, const StepArguments& arguments) {
  if (Trace::current() != nullptr)
    refuse("a strategy cannot run a step while a function is being traced; call the step itself");
  std::vector<bool> varies;
  for (const StepArgument& argument : arguments) {
    if (argument.varies && argument.values.size() != replicas.size()) {
      refuse("a per-replica argument has {} values, but there are {} replicas", argument.values.size(),
             replicas.size());
    }
    const ir::Type& type = type_of(argument.values[0]);
    varies.push_back(argument.varies);
    for (const Tensor& value : argument.values) {
      if (type_of(value) != type)
        refuse("an argument is {} on one replica and {} on another", to_string(type),
               to_string(type_of(value)));
    }
  }
  Tensors flat(replicas.size() * arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const StepArgument& argument = arguments[i];
    // A value that several replicas share is fetched from its device once.
    const Tensor shared =
        argument.varies || replicas.size() == 1 ? argument.values[0] : argument.values[0].to(Device());
    for (std::size_t r = 0; r < replicas.size(); ++r)
      flat[r * arguments.size() + i] = argument.varies ? argument.values[r] : shared;
  }
  return {flat, varies};
}

/// `exact` has an item for each slot that is to run.
void launch_slot_by_slot(FunctionState& step, const Replicas& replicas, const StepArguments& stacks,
                         std::int64_t others, const std::vector<Ints>& exact) {
  FlatArguments flat = flatten(replicas, stacks);
  for (std::size_t i = 0; i < flat.values.size(); ++i)
    flat.values[i] = flat.values[i].to(replicas[i / stacks.size()]);
  if (step.next_slot.defined()) step.next_slot.assign(Tensor(0));
  for (const Ints& rows : exact) on_next_slot(step, others, rows).run(replicas, flat.values, flat.varies);
}

}  // namespace

Loop loop_for(const engine::Capabilities& engine) {
  return engine.needs_fixed_loop_counts ? Loop::full_stacks : Loop::any_count;
}

std::vector<PerReplica> run_replicated(FunctionState& function, const Replicas& replicas,
                                       const StepArguments& arguments) {
  const FlatArguments flat = flatten(replicas, arguments);
  const Tensors outputs = function.run(replicas, flat.values, flat.varies);
  std::vector<PerReplica> results(outputs.size() / replicas.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) results[i % results.size()].values.push_back(outputs[i]);
  return results;
}

std::vector<PerReplica> run_on_batch(FunctionState& step, const Replicas& replicas, const Batch& batch,
                                     const StepArguments& others) {
  const StepArguments arguments =
      joined(batch_arguments(replicas, {batch.replica_rows}, {}, batch.values), others);
  return with_rows_as_needed(step, [&](bool is_exact) {
    return run_replicated(on_one_batch(step, std::ssize(others), is_exact ? batch.replica_rows : Ints()),
                          replicas, arguments);
  });
}

std::int64_t run_on_batches(FunctionState& step, const Replicas& replicas, detail::Feed& feed,
                            std::int64_t steps, Stacking stacking, const StepArguments& others) {
  const std::int64_t slots = stacking.slots;
  if (slots == 1) {
    run_on_batch(step, replicas, feed.next(), others);
    return 1;
  }
  const detail::Feed::Stack stack = feed.next_stack(std::min(steps, slots), slots);
  const std::int64_t count = std::ssize(stack.replica_rows);
  const StepArguments stacks =
      joined(batch_arguments(replicas, stack.replica_rows, {slots}, stack.values), others);
  with_rows_as_needed(step, [&](bool is_exact) {
    if (is_exact) {
      launch_slot_by_slot(step, replicas, stacks, std::ssize(others), stack.replica_rows);
    } else if (stacking.loop == Loop::any_count) {
      run_replicated(on_first_slots(step, std::ssize(others)), replicas,
                     joined(StepArguments{StepArgument(count)}, stacks));
    } else if (stacking.loop == Loop::full_stacks && count == slots) {
      run_replicated(on_all_slots(step, std::ssize(others)), replicas, stacks);
    } else {
      launch_slot_by_slot(step, replicas, stacks, std::ssize(others), std::vector<Ints>(count));
    }
  });
  return count;
}

Traced trace_on_batches(FunctionState& step, int replicas, const ir::Types& parts, Stacking stacking,
                        Ints replica_rows) {
  const ir::Type scalar{int32, {}};
  ir::Types types = joined(ir::Types{scalar, scalar}, parts);
  if (stacking.slots > 1) {
    for (ir::Type& type : types) type.shape.insert(type.shape.begin(), stacking.slots);
  }
  return with_rows_as_needed(step, [&](bool is_exact) {
    if (is_exact && replica_rows.empty()) replica_rows.assign(replicas, parts.at(0).shape.at(0));
    const Ints exact = is_exact ? replica_rows : Ints();
    if (stacking.slots == 1) return on_one_batch(step, 0, exact).trace(types, replicas);
    if (is_exact || stacking.loop == Loop::none) return on_next_slot(step, 0, exact).trace(types, replicas);
    if (stacking.loop == Loop::full_stacks) return on_all_slots(step, 0).trace(types, replicas);
    return on_first_slots(step, 0).trace(joined(ir::Types{scalar}, types), replicas);
  });
}

std::int64_t affordable_slots(const ir::Types& parts, std::int64_t wanted, std::int64_t most_bytes) {
  std::int64_t bytes = 1;
  for (const ir::Type& type : parts) bytes += type.bytes();
  return std::clamp<std::int64_t>(most_bytes / bytes, 1, wanted);
}

}  // namespace octavo
