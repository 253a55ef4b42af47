#include "engine/cpu/fused/tile_program.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/fail.h"
#include "base/numbers.h"
#include "ir/ops.h"

namespace octavo::cpu {
namespace {

/// It bounds the time that compiling takes for each step, and the size of a loop.
constexpr std::size_t most_compiled_steps = 64;

ir::Value range_of(const ir::Node& last) {
  return last.has(ir::Trait::elementwise) || is_view(last) ? last.result() : last.inputs[0];
}

std::int64_t choose_tile(const ir::Node& last) {
  constexpr std::int64_t usual = 512, largest = 768;
  const Shape& shape = range_of(last).shape();
  const std::int64_t period =
      shape.size() < 2 || shape.back() == 0 ? usual : std::lcm(shape.back(), lane_multiple);
  return period > largest ? usual : std::max(usual / period, std::int64_t{1}) * period;
}

std::int64_t choose_sliding_row(const ir::Node& last, std::int64_t tile) {
  constexpr std::int64_t longest = 4096;
  const Shape& shape = range_of(last).shape();
  const bool slides =
      shape.size() > 1 && shape.back() > 0 && shape.back() <= longest && tile % shape.back() != 0;
  return slides ? shape.back() : 0;
}

Lane lane_of(double value, DType dtype) {
  if (is_floating(dtype)) return std::bit_cast<Lane>(static_cast<float>(value));
  if (dtype == boolean) return value != 0 ? ~Lane{0} : 0;
  return static_cast<Lane>(static_cast<std::int64_t>(value));
}

Lane** slot_table(std::byte* workspace) { return reinterpret_cast<Lane**>(workspace); }

}  // namespace

Lane neutral_element(const ir::Node& reduction) {
  if (reduction.is(ir::reduce_sum_op)) return 0;
  const bool lowest = reduction.is(ir::reduce_max_op);
  if (!lowest && !reduction.is(ir::reduce_min_op))
    fail("the CPU engine has no neutral element for {}", reduction.op->name);
  using Limits = std::numeric_limits<std::int32_t>;
  if (reduction.types[0].dtype == int32) return static_cast<Lane>(lowest ? Limits::min() : Limits::max());
  return std::bit_cast<Lane>((lowest ? -1.0F : 1.0F) * std::numeric_limits<float>::infinity());
}

TileProgram::TileProgram(const FusedGroup& group, const Layout* totals)
    : size_(range_of(*group.nodes.back()).type().size()),
      tile_(choose_tile(*group.nodes.back())),
      segment_(size_),
      row_(choose_sliding_row(*group.nodes.back(), tile_)) {
  repeats_totals_ = totals != nullptr && cut_segments_for(*totals);
  for (const ir::Node* node : group.nodes) {
    if (node->has(ir::Trait::elementwise)) add_elementwise(*node);
    if (node->has(ir::Trait::reduction)) add_reduction(*node);
  }
  for (const ir::Value value : group.stored) {
    if (!value.node->has(ir::Trait::elementwise) && !is_view(*value.node)) continue;
    outputs_.push_back(value);
    stores_.push_back(
        {slot_of(value), find_store_loop(value.dtype()), static_cast<std::int64_t>(size_of(value.dtype()))});
  }
  find_repeats();
  plan_stages();
  find_last_reads();
  assign_registers();
  table_bytes_ = round_up(std::ssize(instructions_) * std::int64_t{sizeof(Lane*)}, 64);
  for (Stage& stage : stages_) {
    if (size_ >= lane_multiple && instructions_[varying_slots_[stage.begin]].compiled_form)
      stage.loop = compile_loop(plan_loop(stage));
  }
}

int TileProgram::add(const Instruction& instruction) {
  instructions_.push_back(instruction);
  return static_cast<int>(instructions_.size()) - 1;
}

void TileProgram::add_elementwise(const ir::Node& node) {
  const DType operand = node.inputs[0].dtype(), result = node.types[0].dtype;
  Instruction instruction{.compute = find_lane_loop(*node.op, operand, result),
                          .compiled_form = find_lane_op(*node.op, operand, result)};
  if (instruction.compiled_form && !gains_from_compiling(*instruction.compiled_form))
    instruction.compiled_form.reset();
  for (std::size_t i = 0; i < instruction.operands.size(); ++i)
    instruction.operands[i] = slot_of(node.inputs[std::min(i, node.inputs.size() - 1)]);
  slots_[node.result()] = add(instruction);
}

void TileProgram::add_reduction(const ir::Node& node) {
  const int operand = slot_of(node.inputs[0]);
  if (!repeats_totals_) return reduced_slots_.push_back(operand);
  const DType dtype = node.types[0].dtype;
  const auto totals = static_cast<int>(instructions_.size());
  reduced_slots_.push_back(add(
      {.fold = find_fold_loop(*node.op, dtype),
       .compiled_form = node.is(ir::reduce_sum_op) ? find_lane_op(ir::add_op, dtype, dtype) : std::nullopt,
       .operands = {operand, totals, totals},
       .constant = neutral_element(node)}));
}

/// Shortens the segments so that `layout` repeats in each, unless they would be too short to repay `begin`.
bool TileProgram::cut_segments_for(const Layout& layout) {
  const std::int64_t shorter = std::gcd(segment_, layout.repeating_span(row_ > 0 ? row_ : tile_));
  if (shorter < 4 * repeating_lanes()) return false;
  segment_ = shorter;
  return true;
}

void TileProgram::find_repeats() {
  for (int slot = 0; slot < std::ssize(instructions_); ++slot) {
    Instruction& instruction = instructions_[slot];
    if (instruction.is_fetched()) {
      const Layout& layout = instruction.layout;
      instruction.repeats =
          layout.repeating_span(row_ > 0 ? row_ : tile_) == size_ || cut_segments_for(layout);
      instruction.is_scalar = layout.strides.back() == 0;
      instruction.is_dense = instruction.element_bytes == sizeof(Lane) && layout.is_dense();
      if (instruction.is_dense && !instruction.repeats) dense_slots_.push_back(slot);
    } else if (instruction.compute != nullptr) {
      instruction.repeats =
          std::ranges::all_of(instruction.operands, [&](int i) { return instructions_[i].repeats; });
      instruction.is_scalar =
          std::ranges::all_of(instruction.operands, [&](int i) { return instructions_[i].is_scalar; });
    }
    (instruction.repeats ? repeating_slots_ : varying_slots_).push_back(slot);
    const bool spans_rows = instruction.fold != nullptr || (instruction.repeats && !instruction.is_scalar);
    if (spans_rows && row_ > 0) sliding_slots_.push_back(slot);
  }
}

/// Instructions that can be compiled share a stage. Any other goes before them unless it needs their results.
void TileProgram::plan_stages() {
  std::vector<int> waiting, order;
  const auto add_stage = [&](const std::vector<int>& slots) {
    const auto begin = static_cast<int>(order.size());
    order.insert(order.end(), slots.begin(), slots.end());
    if (!slots.empty()) stages_.push_back({begin, static_cast<int>(order.size())});
  };
  const auto is_waiting = [&](int slot) { return std::ranges::count(waiting, slot) > 0; };
  for (const int slot : varying_slots_) {
    const Instruction& instruction = instructions_[slot];
    if (instruction.is_dense) {
      order.push_back(slot);
    } else if (instruction.compiled_form) {
      waiting.push_back(slot);
      if (waiting.size() == most_compiled_steps) add_stage(std::exchange(waiting, {}));
    } else {
      if (!instruction.is_fetched() && std::ranges::any_of(instruction.operands, is_waiting))
        add_stage(std::exchange(waiting, {}));
      add_stage({slot});
    }
  }
  add_stage(waiting);
  varying_slots_ = order;
}

void TileProgram::find_last_reads() {
  const auto end = static_cast<int>(varying_slots_.size());
  std::vector<int> places(instructions_.size());
  for (int place = 0; place < end; ++place) {
    const Instruction& instruction = instructions_[varying_slots_[place]];
    places[varying_slots_[place]] = place;
    if (instruction.is_fetched()) continue;
    for (const int operand : instruction.operands) instructions_[operand].last_read = place;
  }
  for (const Store& store : stores_) instructions_[store.slot].last_read = end;
  for (const int slot : reduced_slots_) instructions_[slot].last_read = end;
  for (Store& store : stores_) {
    const Instruction& stored = instructions_[store.slot];
    store.is_direct = stored.compute != nullptr && !stored.repeats && store.element_bytes == sizeof(Lane);
    for (const int dense : dense_slots_) {
      if (instructions_[dense].last_read > places[store.slot])
        store.later_inputs.push_back(instructions_[dense].input);
    }
  }
}

LoopPlan TileProgram::plan_loop(const Stage& stage) const {
  using Hint = LoopPlan::Hint;
  const bool outgrows_cache = size_ * std::int64_t{sizeof(Lane)} > cached_bytes / 8;
  LoopPlan plan;
  for (int place = stage.begin; place < stage.end; ++place) {
    const int slot = varying_slots_[place];
    const Instruction& instruction = instructions_[slot];
    plan.steps.push_back(
        {instruction.compiled_form.value(), instruction.operands, slot, instruction.last_read >= stage.end});
    if (outgrows_cache && std::ranges::count(stores_, slot, &Store::slot) > 0)
      plan.hints[slot] = Hint::streamed;
    for (const int operand : instruction.operands) {
      const Instruction& read = instructions_[operand];
      if (outgrows_cache && read.is_dense) plan.hints[operand] = Hint::streamed;
      if (read.repeats && read.is_scalar) plan.hints[operand] = read.scalar_hint;
    }
  }
  return plan;
}

int TileProgram::slot_of(ir::Value value) {
  value = storage(value);
  const auto found = slots_.find(value);
  if (found != slots_.end()) return found->second;
  return slots_[value] = add_load(value, resolve_view(value));
}

int TileProgram::add_load(ir::Value value, const View& view) {
  Instruction instruction{.layout = view.layout.collapsed()};

  if (view.base) {
    instruction.input = static_cast<int>(std::ranges::find(inputs_, view.base) - inputs_.begin());
    if (instruction.input == std::ssize(inputs_)) inputs_.push_back(view.base);
    instruction.load = find_load_loop(value.dtype());
    instruction.element_bytes = static_cast<std::int64_t>(size_of(value.dtype()));
  } else if (view.source->is(ir::iota_op)) {
    instruction.is_iota = true;
  } else {
    const double number = view.source->as(ir::constant_op)->value;
    instruction.constant = lane_of(number, value.dtype());
    if (!std::isnan(number))
      instruction.scalar_hint = instruction.constant == 0 ? LoopPlan::Hint::zero : LoopPlan::Hint::number;
  }
  return add(instruction);
}

void TileProgram::assign_registers() {
  for (Instruction& instruction : instructions_) {
    if (instruction.repeats || instruction.fold != nullptr) instruction.target = registers_++;
  }
  std::vector<int> free;
  for (int place = 0; place < std::ssize(varying_slots_); ++place) {
    Instruction& instruction = instructions_[varying_slots_[place]];
    for (const int operand : instruction.operands) {
      const Instruction& read = instructions_[operand];
      if (!instruction.is_fetched() && !read.repeats && read.last_read == place &&
          std::ranges::count(free, read.target) == 0)
        free.push_back(read.target);
    }
    if (instruction.fold != nullptr) continue;
    if (free.empty()) free.push_back(registers_++);
    instruction.target = free.back();
    free.pop_back();
  }
}

std::vector<Overwrite> TileProgram::overwrites() const {
  // A tile is stored over an input only after its last read, so dense reads are safe. So is any read of one
  // element. A reduction, though, may read an input in place after the store.
  std::vector<Overwrite> pairs;
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    const bool safe = std::ranges::all_of(instructions_, [&](const Instruction& instruction) {
      return instruction.input != input || instruction.layout.is_dense() || inputs_[input].type().size() == 1;
    });
    const bool is_reduced =
        std::ranges::any_of(reduced_slots_, [&](int slot) { return instructions_[slot].input == input; });
    for (int output = 0; safe && !is_reduced && output < std::ssize(outputs_); ++output) {
      if (outputs_[output].type().size() == inputs_[input].type().size()) pairs.push_back({input, output});
    }
  }
  return pairs;
}

std::int64_t TileProgram::workspace_bytes() const {
  return table_bytes_ + registers_ * register_lanes() * std::int64_t{sizeof(Lane)};
}

inline Lane* TileProgram::register_of(const Instruction& instruction, std::byte* workspace) const {
  return reinterpret_cast<Lane*>(workspace + table_bytes_) + instruction.target * register_lanes();
}

inline void TileProgram::execute(int slot, const Call& call, std::byte* workspace, std::int64_t first,
                                 std::int64_t count) const {
  const Instruction& instruction = instructions_[slot];
  Lane* const* slots = slot_table(workspace);
  const auto [a, b, c] = instruction.operands;
  if (instruction.compute != nullptr) {
    instruction.compute(slots[a], slots[b], slots[c], slots[slot], count);
  } else if (instruction.fold != nullptr) {
    instruction.fold(slots[a], slots[slot], 1, count);
  } else {
    fetch(instruction, call, slots[slot], first, count);
  }
}

void TileProgram::fetch(const Instruction& instruction, const Call& call, Lane* out, std::int64_t first,
                        std::int64_t count) {
  const Layout& layout = instruction.layout;
  if (instruction.is_iota) {
    const auto stride = static_cast<Lane>(layout.strides.back());
    layout.for_each_run(first, count, [&](std::int64_t done, std::int64_t at, std::int64_t length) {
      fill_sequence(static_cast<Lane>(at), stride, out + done, length);
    });
  } else if (instruction.input < 0) {
    fill_sequence(instruction.constant, 0, out, count);
  } else {
    const std::byte* base = call.inputs[instruction.input];
    layout.for_each_run(first, count, [&](std::int64_t done, std::int64_t at, std::int64_t length) {
      instruction.load(base + at * instruction.element_bytes, layout.strides.back(), out + done, length);
    });
  }
}

void TileProgram::begin(const Call& call, std::byte* workspace, std::int64_t first,
                        std::int64_t count) const {
  Lane** slots = slot_table(workspace);
  for (std::size_t slot = 0; slot < instructions_.size(); ++slot) {
    const Instruction& instruction = instructions_[slot];
    slots[slot] = register_of(instruction, workspace);
    if (instruction.fold != nullptr) fill_sequence(instruction.constant, 0, slots[slot], repeating_lanes());
  }
  for (const int slot : repeating_slots_)
    execute(slot, call, workspace, first, std::min(count, repeating_lanes()));
}

inline void TileProgram::point_at_tensors(const Call& call, std::byte* workspace, std::int64_t first) const {
  Lane** slots = slot_table(workspace);
  for (const int slot : dense_slots_)
    slots[slot] = reinterpret_cast<Lane*>(call.inputs[instructions_[slot].input]) + first;
  for (std::size_t i = 0; i < stores_.size(); ++i) {
    const auto is_output = [&](int input) { return call.inputs[input] == call.outputs[i]; };
    if (stores_[i].is_direct && std::ranges::none_of(stores_[i].later_inputs, is_output))
      slots[stores_[i].slot] = call.out<Lane>(i) + first;
  }
}

void TileProgram::run(const Call& call, std::byte* workspace, std::int64_t first, std::int64_t count,
                      std::int64_t phase) const {
  Lane** slots = slot_table(workspace);
  for (const int slot : sliding_slots_) slots[slot] = register_of(instructions_[slot], workspace) + phase;
  if (count % lane_multiple == 0) {
    point_at_tensors(call, workspace, first);
    for (const Stage& stage : stages_) {
      if (stage.loop) stage.loop->run(slots, count);
      for (int place = stage.begin; !stage.loop && place < stage.end; ++place)
        execute(varying_slots_[place], call, workspace, first, count);
    }
  } else {
    // Loops run past the end of such a tile, which only registers have room for.
    for (const int slot : varying_slots_) {
      if (instructions_[slot].fold == nullptr) slots[slot] = register_of(instructions_[slot], workspace);
      execute(slot, call, workspace, first, count);
    }
  }
  for (std::size_t i = 0; i < stores_.size(); ++i) {
    const Store& store = stores_[i];
    std::byte* const to = call.outputs[i] + first * store.element_bytes;
    if (static_cast<void*>(slots[store.slot]) != to) store.store(slots[store.slot], to, count);
  }
}

const Lane* TileProgram::reduced_lanes(std::byte* workspace, std::size_t reduction) const {
  const int slot = reduced_slots_[reduction];
  return repeats_totals_ ? register_of(instructions_[slot], workspace) : slot_table(workspace)[slot];
}

}  // namespace octavo::cpu
