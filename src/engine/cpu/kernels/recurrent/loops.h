#pragma once

// The vector loops of the recurrent kernels. Widths are multiples of `Loops::granule` unless a comment says
// otherwise.

#include <algorithm>
#include <cstdint>

#include "engine/cpu/kernels/matmul/prefetcher.h"

namespace octavo::cpu::recurrent {

/// Rows of floats that lie `stride` apart.
template <class Float>
struct StridedRows {
  Float* data = nullptr;
  std::int64_t stride = 0;

  Float* operator[](std::int64_t row) const { return data + row * stride; }
  StridedRows from(std::int64_t row, std::int64_t column = 0) const {
    return {(*this)[row] + column, stride};
  }
  Region region(std::int64_t rows) const { return {data, stride, rows, stride}; }
  operator StridedRows<const float>() const { return {data, stride}; }
};
using Rows = StridedRows<float>;
using ConstRows = StridedRows<const float>;

/// Rows, which may be picked by indices that are clamped to the `available` ones.
struct InputRows {
  const float* operator[](std::int64_t i) const {
    return rows[indices == nullptr ? i : std::clamp<std::int64_t>(indices[i], 0, available - 1)];
  }
  InputRows from(std::int64_t row, std::int64_t column = 0) const {
    return indices == nullptr ? InputRows{rows.from(row, column)}
                              : InputRows{rows.from(0, column), indices + row, available};
  }

  ConstRows rows{};
  const std::int32_t* indices = nullptr;
  std::int64_t available = 0;
};

/// A row's input times the kernel, plus the bias.
struct Projected {
  const float *now = nullptr, *next = nullptr;  // the next step's is there to prefetch
};

/// The slots, each `units` wide, of what the forward pass saves for a position. The backward pass turns the
/// gates into their gradients.
inline constexpr std::int64_t gate_slots = 4, previous_h_slot = 4, previous_c_slot = 5;

/// One time step of some rows.
///
/// Forward, `gates` holds h times the recurrent kernel, and the states advance. Backward, the states are
/// cotangents: `gates` receives the gates' gradients, and `h` keeps only what bypasses the recurrent kernel.
struct CellStep {
  const Projected* projected = nullptr;  // forward only
  std::int64_t rows = 0, units = 0;
  Rows gates{}, h{}, c{};
  Rows saved{};  // null in inference
};

struct CellLoops {
  void (*forward)(const CellStep&);
  void (*backward)(const CellStep&);
};

/// Row g of `out` is the sum of the rows `members[bounds[g]]` to `members[bounds[g + 1] - 1]`, at least one.
struct GroupSum {
  ConstRows rows{};
  const std::int32_t *members = nullptr, *bounds = nullptr;
  Rows out{};
  std::int64_t groups = 0, width = 0;
};

struct Loops {
  std::int64_t granule;  // floats in two vectors
  void (*sum_groups)(const GroupSum&);
  // These two take any width.
  void (*gather)(const InputRows& from, std::int64_t count, std::int64_t width, Rows to);
  void (*add)(const float* from, float* to, std::int64_t count);
};

/// Both are for the best instruction set of this machine.
const Loops& row_loops();
enum class CellKind { lstm, gru };
CellLoops cell_loops(CellKind kind);

}  // namespace octavo::cpu::recurrent
