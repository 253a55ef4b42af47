#include "engine/cpu/program.h"

#include <cstring>
#include <numeric>

#include "comm/processes.h"
#include "engine/cpu/timeline.h"

namespace octavo::cpu {

Program::Program(const ir::Graph& graph, const std::vector<engine::Alias>& aliases, std::int64_t replicas)
    : steps_(schedule(graph, replicas)),
      plan_(plan_memory(graph, steps_, aliases)),
      frames_(replicas),
      all_replicas_(replicas) {
  std::iota(all_replicas_.begin(), all_replicas_.end(), 0);
  calls_.reserve(replicas);
  std::size_t most_operands = 0;
  for (const Step& step : steps_) {
    std::vector<Location>& locations = operands_.emplace_back();
    for (const ir::Value value : joined(step.inputs, step.outputs))
      locations.push_back(plan_.values.at(value));
    most_operands = std::max(most_operands, locations.size());
  }
  for (Frame& frame : frames_) {
    frame.parameters.resize(graph.parameters.size());
    frame.results.resize(graph.results.size());
    frame.operands.resize(most_operands);
  }
}

bool Program::writes_after_reading(int parameter, int result) const {
  bool is_written = false;
  for (const std::vector<Location>& locations : operands_) {
    is_written = is_written || std::ranges::count(locations, Location{Location::Kind::result, result}) > 0;
    if (is_written && std::ranges::count(locations, Location{Location::Kind::parameter, parameter}) > 0)
      return false;
  }
  return is_written && plan_.copies_after.empty();
}

std::byte* Program::Frame::address(Location location) const {
  if (location.kind == Location::Kind::arena) return arena + location.index;
  return (location.kind == Location::Kind::parameter ? parameters : results)[location.index];
}

void Program::copy(const std::vector<ResultCopy>& copies, std::span<const int> replicas) const {
  for (const int replica : replicas) {
    const Frame& frame = frames_[replica];
    for (const ResultCopy& copy : copies)
      std::memcpy(frame.address(copy.to), frame.address(copy.from), copy.bytes);
  }
}

Call Program::call_of(std::size_t index, int replica) {
  const Step& step = steps_[index];
  Frame& frame = frames_[replica];
  for (std::size_t i = 0; i < operands_[index].size(); ++i)
    frame.operands[i] = frame.address(operands_[index][i]);
  const std::span<std::byte* const> operands(frame.operands);
  return {operands.first(step.inputs.size()), operands.subspan(step.inputs.size(), step.outputs.size()),
          frame.arena + plan_.scratch_offsets[index], replica};
}

void Program::run_apart(int replica) {
  copy(plan_.copies_before, {&replica, 1});
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const TimedStep timed(steps_[index], 1);
    steps_[index].kernel.run(call_of(index, replica));
  }
  copy(plan_.copies_after, {&replica, 1});
}

void Program::run_step(std::size_t index, std::span<const int> replicas) {
  const Step& step = steps_[index];
  calls_.clear();
  for (const int replica : replicas) calls_.push_back(call_of(index, replica));
  const TimedStep timed(step, std::ssize(replicas));
  if (step.kernel.run_together) {
    step.kernel.run_together(calls_);
  } else {
    for (const Call& call : calls_) step.kernel.run(call);
  }
}

void Program::run(std::span<const int> replicas) {
  copy(plan_.copies_before, replicas);
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    run_step(index, replicas);
    processes::advance_sums();
  }
  copy(plan_.copies_after, replicas);
}

}  // namespace octavo::cpu
