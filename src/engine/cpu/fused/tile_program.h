#pragma once

#include <vector>

#include "engine/cpu/fused/lanes.h"
#include "engine/cpu/fused/view.h"
#include "engine/cpu/kernel.h"

namespace octavo::cpu {

/// A pass over a tensor that is larger than this waits for memory.
inline constexpr std::int64_t cached_bytes = 1 << 20;

/// Nodes that run as one pass over one flat range of elements. Only the last may be a view. If
/// any is a reduction, so is the last, and they differ only in their operands.
struct FusedGroup {
  std::vector<const ir::Node*> nodes;  // in topological order
  ir::Values stored;                   // the results that other steps read
};

/// A fused group as a list of vector loops over registers. A register holds one tile of elements, and all
/// of them stay in the first-level cache, so memory is crossed once however long the chain is.
class TileProgram {
 public:
  explicit TileProgram(const FusedGroup& group);

  std::int64_t size() const { return size_; }
  /// Elements in a register. If it can, it holds whole rows, so that a bias is loaded once for all tiles.
  std::int64_t tile() const { return tile_; }
  const ir::Values& inputs() const { return inputs_; }
  /// The stored values that are elementwise, which are the call's first outputs.
  const ir::Values& outputs() const { return outputs_; }
  std::vector<Overwrite> overwrites() const;
  std::int64_t workspace_bytes() const;
  std::int64_t loop_count() const { return std::ssize(instructions_) + std::ssize(stores_); }

  /// Readies one thread's workspace for consecutive tiles from `first` on, of at most `count` elements.
  void begin(const Call& call, std::byte* workspace, std::int64_t first, std::int64_t count) const;
  /// Computes and stores one tile.
  void run(const Call& call, std::byte* workspace, std::int64_t first, std::int64_t count) const;
  /// That tile's part of a reduction's operand.
  const Lane* reduced_lanes(std::byte* workspace, std::size_t reduction) const;

 private:
  /// Fills one slot. A slot is a value's lanes: a register or, for a dense input, the input itself.
  struct Instruction {
    LaneLoop compute = nullptr;
    std::array<int, 3> operands{};
    // Without `compute`, it reads `input` through `layout`; without that either, a constant or an iota.
    int input = -1;
    LoadLoop load = nullptr;
    std::int64_t element_bytes = 0;
    Layout layout{};
    bool is_iota = false;
    Lane constant = 0;

    bool uniform = false;  // the same for every tile
    int target = 0;        // its register
  };
  struct Store {
    int slot;
    StoreLoop store;
    std::int64_t element_bytes;
  };

  int slot_of(ir::Value value);
  int add_load(ir::Value value, const View& view);
  void assign_registers();
  /// Loads may write a vector past their end.
  std::int64_t register_lanes() const { return tile_ + lane_multiple; }
  /// Runs an instruction that computes nothing. Returns `out`, or the input's own lanes.
  static const Lane* fetch(const Instruction& instruction, const Call& call, Lane* out, std::int64_t first,
                           std::int64_t count);
  void prefetch(const Call& call, std::int64_t first, std::int64_t end) const;
  void plan_prefetching();
  void execute(int slot, const Call& call, std::byte* workspace, std::int64_t first,
               std::int64_t count) const;

  std::int64_t size_, tile_;
  ir::Values inputs_, outputs_;
  ir::ValueMap<int> slots_;
  std::vector<Instruction> instructions_;  // one per slot
  std::vector<int> varying_slots_;         // those that are not uniform
  std::vector<int> streamed_inputs_;       // of whole lanes, and read in order
  std::vector<Store> stores_;
  std::vector<int> reduced_slots_;
  int registers_ = 0;
  std::int64_t table_bytes_ = 0;       // a workspace has each slot's address, and then the registers
  std::int64_t prefetched_lanes_ = 0;  // by each loop; none if the tensors are small
};

}  // namespace octavo::cpu
