#pragma once

#include <array>
#include <cstdint>

#include "engine/cpu/kernels/matmul/dense.h"
#include "engine/cpu/kernels/matmul/routines.h"

namespace octavo::cpu {

/// How a matmul that skips zeros is divided into tasks. Only the zeros of the left operand can be skipped, so
/// a matmul may be swapped: computed as the transpose of (B transposed times A transposed). The cuts are of
/// that form.
struct Tiling {
  bool swapped = false;
  Partition rows, depth, columns;
  std::int64_t block_depth = 0;  // of one panel
  double packing_cycles = 0;     // of all tasks together

  std::int64_t tasks_per_matrix() const { return rows.count() * depth.count() * columns.count(); }
};

struct Method {
  bool swapped = false, skips_zeros = false;
  bool operator==(const Method&) const = default;
};

/// The tilings of a matmul, which depend on its shape, and the choice of a method, which depends on its
/// data.
class MatmulPlan {
 public:
  explicit MatmulPlan(const Matmul& matmul);

  int threads() const { return threads_; }
  const DenseMatmul& dense() const { return dense_; }
  const Tiling& tiling(bool swapped) const { return tilings_[swapped ? 1 : 0]; }
  /// The quickest method, going by a sample of each operand. The same data gives the same answer.
  Method choose(const float* a, const float* b) const;

 private:
  Tiling tile(bool swapped) const;
  double packing_cycles(const Tiling& tiling) const;

  double sparse_cycles(const Tiling& tiling, double density) const;
  double elapsed(const Tiling& tiling, double compute_cycles) const;

  const MicroKernels& routines_ = micro_kernels();
  Matmul matmul_;
  int threads_;
  DenseMatmul dense_;
  std::array<Tiling, 2> tilings_;
};

}  // namespace octavo::cpu
