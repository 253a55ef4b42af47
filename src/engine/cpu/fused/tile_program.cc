#include "engine/cpu/fused/tile_program.h"

#include <bit>
#include <numeric>

#include "base/numbers.h"
#include "ir/ops.h"

namespace octavo::cpu {
namespace {

constexpr std::int64_t cache_line = 64, tiles_ahead = 2;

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

const Lane** slot_table(std::byte* workspace) { return reinterpret_cast<const Lane**>(workspace); }

}  // namespace

TileProgram::TileProgram(const FusedGroup& group, const Layout* totals)
    : size_(range_of(*group.nodes.back()).type().size()),
      tile_(choose_tile(*group.nodes.back())),
      segment_(size_),
      row_(choose_sliding_row(*group.nodes.back(), tile_)) {
  for (const ir::Node* node : group.nodes) {
    if (!node->has(ir::Trait::elementwise)) {
      if (!is_view(*node)) reduced_slots_.push_back(slot_of(node->inputs[0]));
      continue;
    }
    Instruction instruction{
        .compute = find_lane_loop(*node->op, node->inputs[0].dtype(), node->types[0].dtype), .node = node};
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      instruction.operands[i] = slot_of(node->inputs[std::min(i, node->inputs.size() - 1)]);
    }
    slots_[node->result()] = static_cast<int>(instructions_.size());
    instructions_.push_back(instruction);
  }
  for (const ir::Value value : group.stored) {
    if (!value.node->has(ir::Trait::elementwise) && !is_view(*value.node)) continue;
    outputs_.push_back(value);
    stores_.push_back(
        {slot_of(value), find_store_loop(value.dtype()), static_cast<std::int64_t>(size_of(value.dtype()))});
  }
  repeats_totals_ = totals != nullptr && cut_segments_for(*totals);
  find_repeats();
  pair_loops();
  find_last_reads();
  assign_registers();
  table_bytes_ = round_up(std::ssize(instructions_) * std::int64_t{sizeof(Lane*)}, 64);
  plan_prefetching();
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
    if (instruction.compute == nullptr) {
      const Layout& layout = instruction.layout;
      instruction.repeats =
          layout.repeating_span(row_ > 0 ? row_ : tile_) == size_ || cut_segments_for(layout);
      instruction.is_scalar = layout.strides.back() == 0;
      instruction.is_dense = instruction.element_bytes == sizeof(Lane) && layout.is_dense();
      if (instruction.is_dense) dense_slots_.push_back(slot);
    } else {
      instruction.repeats =
          std::ranges::all_of(instruction.operands, [&](int i) { return instructions_[i].repeats; });
      instruction.is_scalar =
          std::ranges::all_of(instruction.operands, [&](int i) { return instructions_[i].is_scalar; });
      const Instruction& condition = instructions_[instruction.operands[0]];
      instruction.picks_tile =
          instruction.node->is(ir::select_op) && condition.repeats && condition.is_scalar;
    }
    (instruction.repeats ? repeating_slots_ : varying_slots_).push_back(slot);
    if (instruction.repeats && !instruction.is_scalar && row_ > 0) sliding_slots_.push_back(slot);
  }
}

/// Where an instruction alone reads another's result, one loop may do for both, which saves a store and a
/// load.
void TileProgram::pair_loops() {
  std::vector<int> reads(instructions_.size());
  for (const Instruction& instruction : instructions_) {
    for (std::size_t i = 0; instruction.node != nullptr && i < instruction.node->inputs.size(); ++i)
      ++reads[instruction.operands[i]];
  }
  for (const Store& store : stores_) ++reads[store.slot];
  for (const int slot : reduced_slots_) ++reads[slot];
  for (Instruction& outer : instructions_) {
    for (int place = 0; outer.node != nullptr && place < std::min<int>(2, std::ssize(outer.node->inputs));
         ++place) {
      const int slot = outer.operands[place];
      const Instruction& inner = instructions_[slot];
      if (inner.node == nullptr || inner.repeats || reads[slot] > 1 ||
          !is_floating(inner.node->inputs[0].dtype()))
        continue;
      const LaneLoop pair = find_pair_loop(*inner.node->op, *outer.node->op, place);
      if (pair == nullptr) continue;
      const int third = outer.operands[1 - place],
                fourth = outer.node->inputs.size() > 2 ? outer.operands[2] : third;
      outer.compute = pair;
      outer.operands = {inner.operands[0], inner.operands[1], third, fourth};
      outer.node = nullptr;
      std::erase(varying_slots_, slot);
    }
  }
}

void TileProgram::find_last_reads() {
  const int end = static_cast<int>(instructions_.size());
  for (const int slot : varying_slots_) {
    if (instructions_[slot].compute == nullptr) continue;
    for (const int operand : instructions_[slot].operands) instructions_[operand].last_read = slot;
  }
  for (int i = 0; i < std::ssize(stores_); ++i) {
    Instruction& stored = instructions_[stores_[i].slot];
    stored.last_read = end;
    if (stored.compute != nullptr && stores_[i].element_bytes == sizeof(Lane)) stored.output = i;
  }
  for (const int slot : reduced_slots_) instructions_[slot].last_read = end;
}

/// Most loops touch registers alone. Each asks for its share of a later tile, so that memory is never idle.
void TileProgram::plan_prefetching() {
  if (size_ * std::int64_t{sizeof(Lane)} <= cached_bytes / 8 || varying_slots_.empty()) return;
  prefetched_lanes_ = round_up(divide_up(tile_, std::ssize(varying_slots_)), lane_multiple);
  for (const int slot : dense_slots_) streamed_inputs_.push_back(instructions_[slot].input);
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
    instruction.constant = lane_of(view.source->as(ir::constant_op)->value, value.dtype());
  }
  instructions_.push_back(instruction);
  return static_cast<int>(instructions_.size()) - 1;
}

void TileProgram::assign_registers() {
  for (const int slot : repeating_slots_) instructions_[slot].target = registers_++;
  std::vector<int> free;
  for (const int slot : varying_slots_) {
    Instruction& instruction = instructions_[slot];
    for (const int operand : instruction.operands) {
      const Instruction& read = instructions_[operand];
      if (instruction.compute != nullptr && !read.repeats && read.last_read == slot &&
          std::ranges::count(free, read.target) == 0)
        free.push_back(read.target);
    }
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

inline bool TileProgram::can_compute_in_output(int slot, const Call& call) const {
  const int output = instructions_[slot].output;
  return output >= 0 && std::ranges::none_of(dense_slots_, [&](int dense) {
           return instructions_[dense].last_read > slot &&
                  call.inputs[instructions_[dense].input] == call.outputs[output];
         });
}

inline void TileProgram::execute(int slot, const Call& call, std::byte* workspace, Lane* out,
                                 std::int64_t first, std::int64_t count) const {
  const Instruction& instruction = instructions_[slot];
  const Lane** slots = slot_table(workspace);
  const auto [a, b, c, d] = instruction.operands;
  slots[slot] = out;
  if (instruction.picks_tile) {
    const Lane* const picked = slots[slots[a][0] != 0 ? b : c];
    if (picked != out) std::copy_n(picked, count, out);
  } else if (instruction.compute != nullptr) {
    instruction.compute(slots[a], slots[b], slots[c], slots[d], out, count);
  } else if (instruction.is_dense && count % lane_multiple == 0) {
    slots[slot] = call.in<Lane>(instruction.input) + first;
  } else {
    fetch(instruction, call, out, first, count);
  }
}

void TileProgram::fetch(const Instruction& instruction, const Call& call, Lane* out, std::int64_t first,
                        std::int64_t count) {
  const Layout& layout = instruction.layout;
  if (instruction.is_iota) {
    const auto stride = static_cast<Lane>(layout.strides.back());
    layout.for_each_run(first, count, [&](std::int64_t done, std::int64_t at, std::int64_t length) {
      for (Lane i = 0; i < static_cast<Lane>(length); ++i)
        (out + done)[i] = static_cast<Lane>(at) + i * stride;
    });
  } else if (instruction.input < 0) {
    std::fill_n(out, count, instruction.constant);
  } else {
    const std::byte* base = call.inputs[instruction.input];
    layout.for_each_run(first, count, [&](std::int64_t done, std::int64_t at, std::int64_t length) {
      instruction.load(base + at * instruction.element_bytes, layout.strides.back(), out + done, length);
    });
  }
}

void TileProgram::begin(const Call& call, std::byte* workspace, std::int64_t first,
                        std::int64_t count) const {
  for (const int slot : repeating_slots_)
    execute(slot, call, workspace, register_of(instructions_[slot], workspace), first,
            std::min(count, repeating_lanes()));
}

// GCC sees no effect in a function that only prefetches, and drops calls to it.
[[gnu::always_inline]] inline void TileProgram::prefetch(const Call& call, std::int64_t first,
                                                         std::int64_t end) const {
  const auto request = [&](const std::byte* data, std::int64_t element_bytes) __attribute__((always_inline)) {
    for (const std::byte* line = data + first * element_bytes; line < data + end * element_bytes;
         line += 4 * cache_line) {
      for (std::int64_t i = 0; i < 4; ++i) __builtin_prefetch(line + i * cache_line);
    }
  };
  for (const int input : streamed_inputs_) request(call.inputs[input], sizeof(Lane));
  for (std::size_t i = 0; i < stores_.size(); ++i) request(call.outputs[i], stores_[i].element_bytes);
}

void TileProgram::run(const Call& call, std::byte* workspace, std::int64_t first, std::int64_t count,
                      std::int64_t phase) const {
  const Lane** slots = slot_table(workspace);
  for (const int slot : sliding_slots_) slots[slot] = register_of(instructions_[slot], workspace) + phase;
  std::int64_t ahead = first + tiles_ahead * tile_;
  const std::int64_t end = std::min(ahead + tile_, size_);
  for (const int slot : varying_slots_) {
    if (prefetched_lanes_ > 0 && ahead < end) prefetch(call, ahead, std::min(ahead + prefetched_lanes_, end));
    ahead += prefetched_lanes_;
    const Instruction& instruction = instructions_[slot];
    const bool is_direct = count % lane_multiple == 0 && can_compute_in_output(slot, call);
    execute(slot, call, workspace,
            is_direct ? call.out<Lane>(instruction.output) + first : register_of(instruction, workspace),
            first, count);
  }
  for (std::size_t i = 0; i < stores_.size(); ++i) {
    const Store& store = stores_[i];
    store.store(slots[store.slot], call.outputs[i] + first * store.element_bytes, count);
  }
}

const Lane* TileProgram::reduced_lanes(std::byte* workspace, std::size_t reduction) const {
  return slot_table(workspace)[reduced_slots_[reduction]];
}

}  // namespace octavo::cpu
