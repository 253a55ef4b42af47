#include "engine/cpu/memory_plan.h"

#include <algorithm>

#include "base/numbers.h"
#include "engine/cpu/fused/view.h"

namespace octavo::cpu {
namespace {

using Kind = Location::Kind;

/// Arena memory that is in use from step `first` to step `last`.
struct Allocation {
  std::int64_t bytes = 0, first = 0, last = 0, offset = 0;
};

/// Places the largest blocks first, each at the lowest offset that is free throughout its life.
std::int64_t assign_offsets(std::vector<Allocation>& blocks) {
  std::vector<Allocation*> by_size, placed;
  for (Allocation& block : blocks) by_size.push_back(&block);
  std::ranges::stable_sort(by_size, std::greater{}, &Allocation::bytes);
  std::int64_t total = 0;
  for (Allocation* block : by_size) {
    for (const Allocation* other : placed) {
      if (other->last < block->first || other->first > block->last) continue;
      if (other->offset >= block->offset + block->bytes) break;
      block->offset = std::max(block->offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &Allocation::offset), block);
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

class Planner {
 public:
  Planner(const ir::Graph& graph, const std::vector<Step>& steps) : graph_(graph), steps_(steps) {
    for (int i = 0; i < std::ssize(graph.parameters); ++i) {
      plan_.values[graph.parameters[i]] = {Kind::parameter, i};
      last_read_[graph.parameters[i]] = -1;
    }
    for (int i = 0; i < std::ssize(steps); ++i) {
      for (const ir::Value input : steps[i].inputs) last_read_[input] = i;
      for (const ir::Value output : steps[i].outputs) {
        written_at_[output] = i;
        last_read_[output] = i;
      }
    }
  }

  MemoryPlan plan(const std::vector<engine::Alias>& aliases) && {
    std::vector<ir::Value> replaced(graph_.results.size());
    for (const engine::Alias alias : aliases) replaced[alias.result] = graph_.parameters[alias.parameter];
    const std::vector<int> copied = place_results(replaced);
    for (int i = 0; i < std::ssize(steps_); ++i) place_step(i);
    for (const int i : copied) plan_copy(i, replaced);

    plan_.arena_bytes = assign_offsets(blocks_);
    const auto resolve = [&](Location& location) {
      if (location.kind == Kind::arena) location.index = blocks_[location.index].offset;
    };
    for (auto& [value, location] : plan_.values) resolve(location);
    for (ResultCopy& copy : plan_.copies_before) resolve(copy.to);
    for (ResultCopy& copy : plan_.copies_after) resolve(copy.from);
    for (std::int64_t& scratch : plan_.scratch_offsets) scratch = blocks_[scratch].offset;
    return std::move(plan_);
  }

 private:
  /// Whether the step that writes `output` is the last to read `input`, and can write one over the other.
  bool can_overwrite(ir::Value input, ir::Value output) const {
    const std::int64_t at = written_at_.at(output);
    const Step& step = steps_[at];
    const int output_index = static_cast<int>(std::ranges::find(step.outputs, output) - step.outputs.begin());
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      if (step.inputs[i] == input &&
          std::ranges::count(step.kernel.overwrites, Overwrite{i, output_index}) == 0) {
        return false;
      }
    }
    return last_read_.at(input) == at && input.type().bytes() == output.type().bytes();
  }

  bool can_replace(ir::Value old, ir::Value value) const {
    return !plan_.values.contains(value) &&
           (!old || last_read_.at(old) < written_at_.at(value) || can_overwrite(old, value));
  }

  /// A variable that is updated in several steps stays in its own memory throughout.
  void place_in_result(ir::Value value, int result, ir::Value old) {
    plan_.values[value] = {Kind::result, result};
    const Step& step = steps_[written_at_.at(value)];
    if (!old || !step.node->is(ir::scatter_op)) return;
    const ir::Value table = step.inputs[0];
    const auto is_table = [&](ir::Value x) { return storage(x) == table; };
    if (std::ranges::none_of(graph_.results, is_table) && can_replace(old, table) &&
        can_overwrite(table, value))
      place_in_result(table, result, old);
  }

  /// Returns the results that have to be copied into place.
  std::vector<int> place_results(const std::vector<ir::Value>& replaced) {
    std::vector<int> copied;
    for (int i = 0; i < std::ssize(graph_.results); ++i) {
      const ir::Value value = storage(graph_.results[i]), old = replaced[i];
      if (value == old) continue;
      if (can_replace(old, value)) {
        place_in_result(value, i, old);
      } else {
        copied.push_back(i);
      }
    }
    for (const int i : copied) last_read_[storage(graph_.results[i])] = std::ssize(steps_);
    return copied;
  }

  std::int64_t add_block(std::int64_t bytes, std::int64_t first, std::int64_t last) {
    blocks_.push_back({round_up(bytes, 64), first, last});
    return std::ssize(blocks_) - 1;
  }

  void place_step(int at) {
    const Step& step = steps_[at];
    plan_.scratch_offsets.push_back(add_block(step.kernel.scratch_bytes, at, at));
    ir::Values free_inputs = step.inputs;
    for (const ir::Value output : step.outputs) {
      if (plan_.values.contains(output)) continue;
      const auto reused = std::ranges::find_if(free_inputs, [&](ir::Value input) {
        return plan_.values.at(input).kind == Kind::arena && can_overwrite(input, output);
      });
      if (reused == free_inputs.end()) {
        plan_.values[output] = {Kind::arena, add_block(output.type().bytes(), at, last_read_[output])};
      } else {
        const Location location = plan_.values.at(*reused);
        plan_.values[output] = location;
        blocks_[location.index].last = last_read_[output];
        std::erase(free_inputs, ir::Value(*reused));
      }
    }
  }

  void plan_copy(int result, const std::vector<ir::Value>& replaced) {
    const ir::Value value = storage(graph_.results[result]);
    const std::int64_t bytes = value.type().bytes();
    Location from = plan_.values.at(value);
    if (std::ranges::count(replaced, value) > 0) {  // a parameter that is about to be overwritten
      const Location saved{Kind::arena, add_block(bytes, -1, std::ssize(steps_))};
      plan_.copies_before.push_back({from, saved, bytes});
      from = saved;
    }
    plan_.copies_after.push_back({from, {Kind::result, result}, bytes});
  }

  const ir::Graph& graph_;
  const std::vector<Step>& steps_;
  ir::ValueMap<std::int64_t> written_at_, last_read_;
  std::vector<Allocation> blocks_;  // until the end, arena locations hold indices into this
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const ir::Graph& graph, const std::vector<Step>& steps,
                       const std::vector<engine::Alias>& aliases) {
  return Planner(graph, steps).plan(aliases);
}

}  // namespace octavo::cpu
