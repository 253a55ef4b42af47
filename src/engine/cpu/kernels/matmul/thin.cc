// Matmuls with a few rows or one column, such as those of a single prediction. Reading the large operand
// is all that takes time, so it is read once, in place.

#include <algorithm>

#include "engine/cpu/kernels/matmul/plan.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

constexpr std::int64_t most_rows = 4, most_width = 1024;
constexpr std::int64_t least_shared_work = 1 << 20;  // multiplications that repay waking threads

bool has_few_rows(const Matmul& matmul) {
  const bool rows_are_dense = matmul.rows == 1 || !matmul.transpose_a;
  return matmul.rows <= most_rows && (rows_are_dense || !matmul.transpose_b);
}

}  // namespace

bool is_thin(const Matmul& matmul) {
  return matmul.columns == 1 || has_few_rows(matmul) || matmul.multiplications() == 0;
}

Kernel make_thin_matmul(const Matmul& matmul) {
  const MicroKernels* const kernels = &micro_kernels();

  const int threads = matmul.multiplications() < least_shared_work ? 1 : thread_count();
  // One column is computed as one row: the transpose of a vector is the same memory.
  const bool swapped = matmul.columns == 1;
  const std::int64_t width = swapped ? matmul.rows : matmul.columns;
  const std::int64_t even_share = round_up(divide_up(width * matmul.stack, threads), 16);
  const Partition across{width, std::clamp<std::int64_t>(even_share, 1, most_width)};
  const Partition down{swapped ? 1 : matmul.rows, most_rows};

  return {.run = [=](const Call& call) {
    parallel_for(threads, matmul.stack * across.count(), [&](std::int64_t task, int) {
      const std::int64_t index = task / across.count(), piece = task % across.count();
      const std::int64_t first = across.start(piece), length = across.length(piece);
      const MatrixView a = matmul.a(call, index), b = matmul.b(call, index);
      const Epilogue result = matmul.destination(call, index);
      alignas(64) float sums[most_rows * most_width];
      if (swapped) {
        kernels->in_place(b.flipped(), a.flipped().from(0, first), 1, matmul.depth, length, sums);
        finish_sums(sums, 1, length, 1, result.from(first, 0));
        return;
      }
      for (std::int64_t i = 0; i < down.count(); ++i) {
        kernels->in_place(a.from(down.start(i), 0), b.from(0, first), down.length(i), matmul.depth, length,
                          sums);
        finish_sums(sums, length, down.length(i), length, result.from(down.start(i), first));
      }
    });
  }};
}

}  // namespace octavo::cpu
