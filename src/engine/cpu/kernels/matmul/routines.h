#pragma once

// The vector loops of thin and sparse matmuls, for the best instruction set that this processor has.

#include <cstdint>

#include "engine/cpu/kernels/matmul/matmul.h"
#include "engine/cpu/kernels/matmul/prefetcher.h"

namespace octavo::cpu {

/// The nonzero elements of a block of rows, row after row.
struct Nonzeros {
  /// How many elements `list_nonzeros` may write past the last.
  static constexpr std::int64_t slack = 8;

  float* values = nullptr;
  std::uint8_t* columns = nullptr;
  std::int32_t* ends = nullptr;  // one per row
};

/// Adds a block of A times a panel of B to `sums`. The rows of the panel and the sums are `panel_width`
/// apart, and aligned.
struct PanelMatmul {
  const float* panel = nullptr;
  float* sums = nullptr;
  std::int64_t rows = 0, depth = 0;
  bool from_zero = false;  // the sums hold nothing yet
  Upcoming upcoming{};
};

/// The innermost loops, which keep a tile of sums in registers.
struct MicroKernels {
  std::int64_t lanes;
  /// A panel is the part of B that stays in the first-level cache while the rows of A pass.
  std::int64_t panel_width, panel_depth;

  /// Both compute the panel's full width. The rows of a dense block are `panel_depth` apart.
  void (*dense)(const float* block, const PanelMatmul& matmul);
  void (*sparse)(const Nonzeros& block, const PanelMatmul& matmul);
  bool (*is_finite)(const float* panel, std::int64_t depth);

  /// Sets dense `sums` to A times B, reading both in place. If B is transposed, A's rows must be dense.
  void (*in_place)(MatrixView a, MatrixView b, std::int64_t rows, std::int64_t depth, std::int64_t columns,
                   float* sums);
};
const MicroKernels& micro_kernels();

/// Packs operands into the layouts that the micro-kernels read.
struct Packing {
  /// Copies a block into rows that are `stride` apart, transposing it if the view is.
  void (*pack)(MatrixView from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride);
  /// Takes at most 256 columns. A NaN is not zero.
  void (*list_nonzeros)(const float* from, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                        const Nonzeros& to);
};
const Packing& packing_routines();

}  // namespace octavo::cpu
