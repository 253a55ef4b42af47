// Costs are in cycles of a core that does two vector multiply-adds in each. Only their ratios matter.

#include "engine/cpu/kernels/matmul/plan.h"

#include <cmath>
#include <limits>

namespace octavo::cpu {
namespace {

// The size of a task, which bounds a thread's scratch memory to about a megabyte.
constexpr std::int64_t most_rows = 300, most_columns = 512;

constexpr std::int64_t least_sampled_work = 1'500'000;  // multiplications that repay sampling

constexpr double copy_cycles = 0.25, transpose_cycles = 0.45, listing_cycles = 0.3;  // per element
constexpr double sparse_vector_cycles = 0.62;
constexpr double sparse_row_cycles = 24;  // loading and storing a row of sums, and a mispredicted branch

/// Estimates the share of elements that are not zero. Steps of the golden ratio keep the samples from
/// falling into step with the rows.
double sample_density(const float* data, std::int64_t size) {
  constexpr std::int64_t samples = 96;
  const std::int64_t run = std::min<std::int64_t>(8, size);
  std::int64_t nonzeros = 0;
  for (std::uint32_t sample = 0; sample < samples; ++sample) {
    const double place = static_cast<double>(sample * 0x9e3779b9U) * 0x1p-32;
    const float* const first = data + static_cast<std::int64_t>(place * static_cast<double>(size - run));
    nonzeros += std::count_if(first, first + run, [](float x) { return x != 0; });
  }
  return static_cast<double>(nonzeros) / static_cast<double>(samples * run);
}

}  // namespace

MatmulPlan::MatmulPlan(const Matmul& matmul)
    : matmul_(matmul), threads_(threads_for(matmul)), dense_(matmul), tilings_{tile(false), tile(true)} {}

/// Splitting the rows packs B again in each task, and splitting the columns packs A again. This finds the
/// cheapest split that occupies every thread.
Tiling MatmulPlan::tile(bool swapped) const {
  const std::int64_t rows = swapped ? matmul_.columns : matmul_.rows, depth = matmul_.depth,
                     columns = swapped ? matmul_.rows : matmul_.columns;
  Tiling best;
  double least = std::numeric_limits<double>::infinity();
  // Each piece of the depth needs a result of its own, so only small results may have several.
  const std::int64_t most_depth_pieces = std::clamp<std::int64_t>(
      threads_ * most_rows * most_columns / (matmul_.stack * rows * columns), 1, threads_);
  for (std::int64_t depth_pieces = 1; depth_pieces <= most_depth_pieces; ++depth_pieces) {
    Tiling tiling{swapped, {}, partition(depth, depth_pieces, Nonzeros::slack), {}};
    const std::int64_t blocks = divide_up(tiling.depth.piece, routines_.panel_depth);
    tiling.block_depth = partition(tiling.depth.piece, blocks, Nonzeros::slack).piece;
    for (std::int64_t more_rows = 0; more_rows * depth_pieces < threads_ + depth_pieces - 1; ++more_rows) {
      tiling.rows = partition(rows, divide_up(rows, most_rows) + more_rows, 2);
      for (std::int64_t more_columns = 0; more_columns < divide_up(threads_, depth_pieces * (more_rows + 1));
           ++more_columns) {
        tiling.columns =
            partition(columns, divide_up(columns, most_columns) + more_columns, routines_.panel_width);
        tiling.packing_cycles = packing_cycles(tiling);
        if (const double cycles = elapsed(tiling, sparse_cycles(tiling, 0.5)); cycles < least) {
          least = cycles;
          best = tiling;
        }
      }
    }
  }
  return best;
}

double MatmulPlan::packing_cycles(const Tiling& tiling) const {
  const auto moves = [](const Partition& first, const Partition& second, const Partition& repeats,
                        bool transposes) {
    return static_cast<double>(first.size * second.size * repeats.count()) *
           (transposes ? transpose_cycles : copy_cycles);
  };
  const bool left_transposed = tiling.swapped ? !matmul_.transpose_b : matmul_.transpose_a;
  const bool right_transposed = tiling.swapped ? !matmul_.transpose_a : matmul_.transpose_b;
  const double result_passes = (tiling.depth.count() > 1 ? 3 : 1) + (tiling.swapped ? 2 : 0);
  return moves(tiling.rows, tiling.depth, tiling.columns, left_transposed) +
         moves(tiling.depth, tiling.columns, tiling.rows, right_transposed) +
         moves(tiling.rows, tiling.columns, tiling.depth, false) * result_passes;
}

double MatmulPlan::sparse_cycles(const Tiling& tiling, double density) const {
  const auto elements = static_cast<double>(tiling.rows.size * tiling.depth.size);
  const auto panels = static_cast<double>(divide_up(tiling.columns.size, routines_.panel_width));
  const std::int64_t vectors = routines_.panel_width / routines_.lanes;
  const double per_panel = density * static_cast<double>(vectors) * sparse_vector_cycles +
                           sparse_row_cycles / static_cast<double>(tiling.block_depth);
  return elements * (panels * per_panel + static_cast<double>(tiling.columns.count()) * listing_cycles);
}

/// Tasks run in rounds, and each round is taken to last as long as the largest task.
double MatmulPlan::elapsed(const Tiling& tiling, double compute_cycles) const {
  const auto share = [](const Partition& partition) {
    return static_cast<double>(partition.length(0)) / static_cast<double>(partition.size);
  };
  const auto rounds = static_cast<double>(divide_up(matmul_.stack * tiling.tasks_per_matrix(), threads_));
  return (compute_cycles + tiling.packing_cycles) * share(tiling.rows) * share(tiling.depth) *
         share(tiling.columns) * rounds;
}

Method MatmulPlan::choose(const float* a, const float* b) const {
  Method best;
  if (matmul_.multiplications() < least_sampled_work) return best;
  double least = dense_.cycles();
  for (const bool swapped : {false, true}) {
    const Tiling& form = tiling(swapped);
    if (elapsed(form, sparse_cycles(form, 0)) >= least) continue;
    const double density = sample_density(swapped ? b : a, matmul_.stack * form.rows.size * matmul_.depth);
    if (const double cycles = elapsed(form, sparse_cycles(form, density)); cycles < least) {
      least = cycles;
      best = {swapped, true};
    }
  }
  return best;
}

}  // namespace octavo::cpu
