#pragma once

#include <vector>

#include "base/numbers.h"
#include "engine/cpu/fused/compiled_loop.h"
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

/// What a reduction gives for no elements.
Lane neutral_element(const ir::Node& reduction);

/// A fused group as a list of vector loops over registers. A register holds one tile of elements, and all
/// of them stay in the first-level cache, so memory is crossed once however long the chain is. Neighbouring
/// loops are compiled into one where they can be.
///
/// The range is cut into segments, such as images, within which some operands repeat, as a vector for each
/// channel does. Those are loaded once for a segment. Where a tile cannot hold whole rows, their registers
/// are longer by a row, and each tile reads them from its own phase on.
class TileProgram {
 public:
  /// `totals` leads from each element to its total, if the group has reductions.
  TileProgram(const FusedGroup& group, const Layout* totals);

  std::int64_t size() const { return size_; }
  std::int64_t tile() const { return tile_; }
  /// No tile may cross a multiple of this.
  std::int64_t segment() const { return segment_; }
  /// Whether all tiles of a segment with the same phase go to the same totals. The program then folds them
  /// together, and `reduced_lanes` has `repeating_lanes` after the last tile.
  bool repeats_totals() const { return repeats_totals_; }
  /// The lanes that hold a repeating value for every phase.
  std::int64_t repeating_lanes() const { return tile_ + row_; }
  /// That of the tile which lies `distance` past the one that `begin` was given.
  std::int64_t phase(std::int64_t distance) const { return row_ == 0 ? 0 : distance % row_; }
  const ir::Values& inputs() const { return inputs_; }
  /// The stored values that are elementwise, which are the call's first outputs.
  const ir::Values& outputs() const { return outputs_; }
  std::vector<Overwrite> overwrites() const;
  std::int64_t workspace_bytes() const;
  std::int64_t loop_count() const { return std::ssize(instructions_) + std::ssize(stores_); }

  /// Readies one thread's workspace for consecutive tiles of `count` elements in all, within one segment.
  void begin(const Call& call, std::byte* workspace, std::int64_t first, std::int64_t count) const;
  /// Computes and stores one tile.
  void run(const Call& call, std::byte* workspace, std::int64_t first, std::int64_t count,
           std::int64_t phase) const;
  /// That tile's part of a reduction's operand, or all tiles' if the totals repeat.
  const Lane* reduced_lanes(std::byte* workspace, std::size_t reduction) const;

 private:
  /// Fills one slot. A slot is a value's lanes: a register or, for a dense input, the input itself.
  struct Instruction {
    LaneLoop compute = nullptr;
    FoldLoop fold =
        nullptr;  // or else it folds its operand into its own register, which begins as `constant`
    std::optional<LaneOp> compiled_form{};
    std::array<int, 3> operands{};
    // With neither, it reads `input` through `layout`; without that either, a constant or an iota.
    int input = -1;
    LoadLoop load = nullptr;
    std::int64_t element_bytes = 0;
    Layout layout{};
    bool is_dense = false;  // so that the input's own lanes can serve
    bool is_iota = false;
    Lane constant = 0;
    LoopPlan::Hint scalar_hint = LoopPlan::Hint::scalar;

    bool repeats = false;    // within a segment
    bool is_scalar = false;  // all of its lanes are equal there
    int target = 0;          // its register
    int last_read = 0;       // as a place among the varying slots; past them all for a store or a reduction

    bool is_fetched() const { return compute == nullptr && fold == nullptr; }
  };
  struct Store {
    int slot;
    StoreLoop store;
    std::int64_t element_bytes;
    bool is_direct = false;           // its instruction may compute in the output
    std::vector<int> later_inputs{};  // unless that is one of these, which are read afterwards
  };
  /// Consecutive varying slots.
  struct Stage {
    int begin, end;
    std::shared_ptr<const CompiledLoop> loop{};
  };

  int add(const Instruction& instruction);
  void add_elementwise(const ir::Node& node);
  void add_reduction(const ir::Node& node);
  int slot_of(ir::Value value);
  int add_load(ir::Value value, const View& view);
  bool cut_segments_for(const Layout& layout);
  void find_repeats();
  void plan_stages();
  void find_last_reads();
  void assign_registers();
  LoopPlan plan_loop(const Stage& stage) const;
  /// Loads may write a vector past their end.
  std::int64_t register_lanes() const { return round_up(repeating_lanes(), lane_multiple) + lane_multiple; }
  Lane* register_of(const Instruction& instruction, std::byte* workspace) const;
  void point_at_tensors(const Call& call, std::byte* workspace, std::int64_t first) const;
  /// Runs an instruction that computes nothing.
  static void fetch(const Instruction& instruction, const Call& call, Lane* out, std::int64_t first,
                    std::int64_t count);
  void execute(int slot, const Call& call, std::byte* workspace, std::int64_t first,
               std::int64_t count) const;

  std::int64_t size_, tile_, segment_;
  std::int64_t row_;  // the period of what repeats, or 0 if a tile is a multiple of it
  bool repeats_totals_ = false;
  ir::Values inputs_, outputs_;
  ir::ValueMap<int> slots_;
  std::vector<Instruction> instructions_;             // one per slot
  std::vector<int> repeating_slots_, varying_slots_;  // in running order
  std::vector<int> sliding_slots_;                    // whose place in their register depends on the phase
  std::vector<int> dense_slots_;                      // which may be an input's own memory
  std::vector<Stage> stages_;                         // for a tile of whole vectors
  std::vector<Store> stores_;
  std::vector<int> reduced_slots_;
  int registers_ = 0;
  std::int64_t table_bytes_ = 0;  // a workspace has each slot's address, and then the registers
};

}  // namespace octavo::cpu
