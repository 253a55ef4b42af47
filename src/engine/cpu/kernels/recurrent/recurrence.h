#pragma once

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/recurrent/loops.h"

namespace octavo::cpu::recurrent {

enum Operand { input_operand, kernel_operand, recurrent_operand, bias_operand, first_state_operand };

/// Which of Keras's gates lies in each slot of a matmul's result.
using GateOrder = std::array<int, 4>;

struct Cell {
  const ir::RecurrentOp &op, &gradient_op;
  CellKind kind;
  int gates, states;
  int first_input_slot;  // the recurrent matmul's gates start at slot 0
  GateOrder recurrent_order;
  bool has_recurrent_bias;

  /// Not counting the mask.
  int operands() const { return first_state_operand + states; }
};

inline constexpr GateOrder input_order{0, 1, 2, 3};

inline constexpr std::array cells{
    Cell{ir::lstm_op, ir::lstm_gradient_op, CellKind::lstm, 4, 2, 0, input_order, false},
    Cell{ir::gru_op, ir::gru_gradient_op, CellKind::gru, 3, 1, 1, {2, 0, 1}, true}};

struct FusedAttributes {
  std::int64_t cell = 0;  // its place in `cells`
  bool sequences = false;
  bool masked = false;
  bool saves = false;          // it also gives a workspace, for the gradient
  bool embedded = false;       // a table stands for x, and the ids come last
  bool shares_prefix = false;  // leading steps that rows have in common run once
  OCTAVO_FIELDS(cell, sequences, masked, saves, embedded, shares_prefix)
};
struct FusedGradientAttributes {
  FusedAttributes forward{};
  Ints wanted{};  // 1 for each float operand whose gradient is needed
  OCTAVO_FIELDS(forward, wanted)
};

/// Takes the operands of lstm or gru, and gives its results.
extern const ir::OpWith<FusedAttributes> forward_op;
/// Takes the same operands, the cotangents and the workspace. It gives a gradient for each float operand,
/// empty unless it is wanted, and then the workspace, which it has used up.
extern const ir::OpWith<FusedGradientAttributes> backward_op;

/// The sizes of a fused node, and how its work is cut up.
struct Recurrence {
  Recurrence(const ir::Types& operands, const FusedAttributes& attributes);

  bool embedded() const { return vocabulary > 0; }
  int mask_operand() const { return cell.operands(); }
  int ids_operand() const { return mask_operand() + (masked ? 1 : 0); }
  int first_cotangent() const { return ids_operand() + (embedded() ? 1 : 0); }
  std::int64_t positions() const { return batch * length; }
  /// The most distinct ids: those below and above the table count as one each.
  std::int64_t most_tokens() const { return embedded() ? std::min(positions(), vocabulary + 2) : 0; }
  std::int64_t blocks() const { return divide_up(batch, block_rows); }
  /// The first of a block's tracks, or past the last block, their count.
  std::int64_t first_track(std::int64_t block) const { return std::min(batch, block * block_rows); }
  std::int64_t padded(std::int64_t width) const { return round_up(width, loops.granule); }

  const Loops& loops = row_loops();
  const Cell& cell;
  CellLoops cell_step;
  bool sequences, masked, saves, shares_prefix;
  std::int64_t vocabulary = 0, batch = 0, length = 0, features = 0, units = 0;
  std::int64_t padded_units = 0, gate_width = 0;  // a slot, and the slots that one matmul fills
  std::int64_t block_rows = 0;                    // rows that go through time together
  int threads = 1;
  int step_threads = 1;  // for the matmuls of a block that runs alone
};

/// Rows per task or per call in the matmuls that have no recurrence.
inline constexpr std::int64_t chunk_rows = 96;

/// Who runs a block: the thread whose scratch memory it uses, and how many threads share each matmul.
struct Worker {
  int thread = 0, matmul_threads = 1;
};

/// Hands out consecutive pieces of a buffer. Without a buffer, it measures one.
class BumpAllocator {
 public:
  explicit BumpAllocator(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T = float>
  T* take(std::int64_t count) {
    T* piece = memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + bytes_);
    bytes_ += round_up(count * std::int64_t{sizeof(T)}, cache_line);
    return piece;
  }

  /// Long rows are an odd number of cache lines apart, so that a column does not crowd into a few sets.
  Rows take_rows(std::int64_t rows, std::int64_t width) {
    const std::int64_t stride = width < 256 ? width : round_up(width, line_floats) | line_floats;
    return {take(rows * stride), stride};
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  static constexpr std::int64_t cache_line = 64, line_floats = cache_line / sizeof(float);
  std::byte* memory_;
  std::int64_t bytes_ = 0;
};

/// The bytes that `Memory(recurrence, allocator)` takes.
template <class Memory>
std::int64_t measure(const Recurrence& recurrence) {
  BumpAllocator allocator;
  [[maybe_unused]] const Memory memory(recurrence, allocator);
  return allocator.bytes();
}

Kernel make_forward(const ir::Node& node);
Kernel make_backward(const ir::Node& node);

}  // namespace octavo::cpu::recurrent
