#include "distribute/steps.h"

#include <algorithm>

#include "base/fail.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

using detail::FunctionState;
using detail::StepArgument;

/// The arguments are (real rows here, real rows everywhere, the batch's tensors..., any others...).
Tensors call_with_rows(const FunctionState& step, const Tensors& arguments) {
  Trace::current()->rows = BatchRows{arguments[0], arguments[1], arguments.at(2).dim(0)};
  return step.body(ir::part(arguments, 2));
}

FunctionState& on_one_batch(FunctionState& step) {
  return step.derived(
      "batch", [&] { return [&](const Tensors& arguments) { return call_with_rows(step, arguments); }; });
}

/// Takes the number of steps, then a stack of each argument of `call_with_rows` but the last `others`, then
/// those.
FunctionState& on_a_stack(FunctionState& step, std::int64_t others) {
  return step.derived("stack and " + std::to_string(others), [&] {
    return [&step, others](const Tensors& given) {
      repeat(given[0], [&](const Tensor& index) {
        Tensors arguments = ir::part(given, 1);
        for (std::int64_t i = 0; i < std::ssize(arguments) - others; ++i)
          arguments[i] = take(arguments[i], index);
        call_with_rows(step, arguments);
      });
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
      everywhere[i] += counts[i] = static_cast<std::int32_t>(replica_rows[i].at(r));
    }
    if (r / std::ssize(replicas) == replicas.process) here.values.emplace_back(std::move(counts), leading);
  }
  StepArguments arguments{StepArgument(std::move(here)),
                          StepArgument(Tensor(std::move(everywhere), leading))};
  for (const PerReplica& value : values) arguments.emplace_back(value);
  return arguments;
}

}  // namespace

std::vector<PerReplica> run_replicated(FunctionState& function, const Replicas& replicas,
                                       const StepArguments& arguments) {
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
  const Tensors outputs = function.run(replicas, flat, varies);
  std::vector<PerReplica> results(outputs.size() / replicas.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) results[i % results.size()].values.push_back(outputs[i]);
  return results;
}

std::vector<PerReplica> run_on_batch(FunctionState& step, const Replicas& replicas, const Batch& batch,
                                     const StepArguments& others) {
  return run_replicated(
      on_one_batch(step), replicas,
      ir::joined(batch_arguments(replicas, {batch.replica_rows}, {}, batch.values), others));
}

std::int64_t run_on_batches(FunctionState& step, const Replicas& replicas, detail::Feed& feed,
                            std::int64_t steps, std::int64_t slots, const StepArguments& others) {
  if (slots == 1) {
    run_on_batch(step, replicas, feed.next(), others);
    return 1;
  }
  const detail::Feed::Stack stack = feed.next_stack(std::min(steps, slots), slots);
  const std::int64_t count = std::ssize(stack.replica_rows);
  run_replicated(on_a_stack(step, std::ssize(others)), replicas,
                 ir::joined(StepArguments{StepArgument(count)},
                            batch_arguments(replicas, stack.replica_rows, {slots}, stack.values), others));
  return count;
}

Traced trace_on_batches(FunctionState& step, int replicas, const ir::Types& parts, std::int64_t slots) {
  const ir::Type scalar{int32, {}};
  ir::Types types = ir::joined(ir::Types{scalar, scalar}, parts);
  if (slots == 1) return on_one_batch(step).trace(types, replicas);
  for (ir::Type& type : types) type.shape.insert(type.shape.begin(), slots);
  return on_a_stack(step, 0).trace(ir::joined(ir::Types{scalar}, types), replicas);
}

std::int64_t affordable_slots(const ir::Types& parts, std::int64_t wanted, std::int64_t most_bytes) {
  std::int64_t bytes = 1;
  for (const ir::Type& type : parts) bytes += type.bytes();
  return std::clamp<std::int64_t>(most_bytes / bytes, 1, wanted);
}

}  // namespace octavo
