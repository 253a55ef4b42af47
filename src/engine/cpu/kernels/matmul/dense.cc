// Costs are in cycles of a core that does two vector multiply-adds in each.

#include "engine/cpu/kernels/matmul/dense.h"

#include <limits>

#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

constexpr std::int64_t least_work_per_thread = 1 << 20;  // multiplications that repay moving data to it
constexpr std::int64_t most_sums_per_thread = 150'000;   // that are kept in scratch memory
/// A task with this many rows hardly notices packing B. More tasks even out the threads' speeds.
constexpr std::int64_t ample_rows = 3072;

constexpr double vector_cycles = 0.51, packing_cycles = 0.35, reading_cycles = 0.1, result_cycles = 0.15;

}  // namespace

int threads_for(const Matmul& matmul) {
  return matmul.multiplications() < 2 * least_work_per_thread ? 1 : thread_count();
}

void add_partial_results(const Matmul& matmul, int threads, float* results, std::int64_t pieces,
                         const Epilogue& to) {
  const std::int64_t rows = matmul.stack * matmul.rows, columns = matmul.columns;
  parallel_ranges(threads, rows, (1 << 15) / columns, [&](std::int64_t begin, std::int64_t end) {
    float* const totals = results + begin * columns;
    for (std::int64_t piece = 1; piece < pieces; ++piece) {
      const float* const more = totals + piece * rows * columns;
      std::transform(more, more + (end - begin) * columns, totals, totals, std::plus{});
    }
    finish_sums(totals, columns, end - begin, columns, to.from(begin, 0));
  });
}

/// Cutting the rows packs B again in each task, and cutting the columns reads A again. This finds the
/// cheapest cuts that occupy every thread.
DenseMatmul::DenseMatmul(const Matmul& matmul) : matmul_(matmul), threads_(threads_for(matmul)) {
  const TileShape& tile = tile_shape();
  const std::int64_t results = matmul.stack * matmul.rows * matmul.columns;
  const std::int64_t most_depth_pieces =
      matmul.packed_b ? 1 : std::clamp<std::int64_t>(threads_ * most_sums_per_thread / results, 1, threads_);
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t depths = 1; depths <= most_depth_pieces; ++depths) {
    for (std::int64_t across = 1; across <= divide_up(threads_, depths); ++across) {
      for (const std::int64_t down :
           {std::int64_t{1}, std::max<std::int64_t>(threads_ / (depths * across), 1)}) {
        const Cuts cuts{partition(matmul.rows, down, tile.rows), partition(matmul.depth, depths, 2),
                        partition(matmul.columns, across, tile.columns)};
        if (const double estimate = cycles(cuts); estimate < least) {
          least = estimate;
          cuts_ = cuts;
        }
      }
    }
  }
  const auto cut_further = [](Partition& axis, std::int64_t most, std::int64_t unit) {
    axis = partition(axis.size, axis.count() * divide_up(axis.piece, most), unit);
  };
  if (threads_ > 1) cut_further(cuts_.rows, 2 * ample_rows, tile.rows);
  if (spares_mask()) {
    cut_further(cuts_.columns, 256, tile.columns);
    cut_further(cuts_.rows, most_sums_per_thread / cuts_.columns.piece, tile.rows);
  }
}

double DenseMatmul::cycles(const Cuts& cuts) const {
  const TileShape& tile = tile_shape();
  const auto rows = static_cast<double>(cuts.rows.length(0)),
             depth = static_cast<double>(cuts.depth.length(0));
  const auto columns = static_cast<double>(round_up(cuts.columns.length(0), tile.lanes));
  const double words = matmul_.arithmetic == Arithmetic::bfloat16 ? depth / 2 : depth;
  const double task = rows * words * columns / static_cast<double>(tile.lanes) * vector_cycles +
                      depth * columns * (matmul_.packed_b ? reading_cycles : packing_cycles) +
                      rows * depth * (matmul_.transpose_a ? packing_cycles : reading_cycles) +
                      rows * columns * result_cycles * (cuts.depth.count() > 1 ? 4 : 1);
  const std::int64_t tasks = matmul_.stack * cuts.rows.count() * cuts.depth.count() * cuts.columns.count();
  return task * static_cast<double>(divide_up(tasks, threads_));
}

bool DenseMatmul::spares_mask() const {
  return matmul_.has_relu_mask && !cuts_depth() && matmul_.depth > tile_shape().block_depth;
}

std::int64_t DenseMatmul::bytes_per_thread() const {
  const std::int64_t sums = spares_mask() ? cuts_.rows.piece * cuts_.columns.piece : 0;
  return round_up(sums * 4, 64) + product_scratch_bytes(cuts_.depth.piece, cuts_.columns.piece);
}

std::int64_t DenseMatmul::scratch_bytes() const {
  const std::int64_t results =
      cuts_depth() ? cuts_.depth.count() * matmul_.stack * matmul_.rows * matmul_.columns : 0;
  return threads_ * bytes_per_thread() + results * 4;
}

void DenseMatmul::run(const Factor& a, const Factor& b, const Epilogue& c, std::byte* scratch,
                      const float* packed_b) const {
  const Matmul& m = matmul_;

  const std::int64_t own_bytes = bytes_per_thread();
  auto* const partial_results = reinterpret_cast<float*>(scratch + threads_ * own_bytes);
  const std::int64_t tasks = m.stack * cuts_.rows.count() * cuts_.depth.count() * cuts_.columns.count();
  parallel_for(threads_, tasks, [&](std::int64_t index, int thread) {
    // What remains of the index is the matrix's place in the stack.
    const auto next = [&](const Partition& axis) {
      const std::int64_t piece = index % axis.count();
      index /= axis.count();
      return piece;
    };
    const std::int64_t across = next(cuts_.columns), down = next(cuts_.rows), layer = next(cuts_.depth);
    const std::int64_t row = cuts_.rows.start(down), k = cuts_.depth.start(layer),
                       column = cuts_.columns.start(across);
    const Epilogue whole =
        cuts_depth() ? Epilogue{partial_results + layer * m.stack * m.rows * m.columns, m.columns} : c;
    Product product{cuts_.rows.length(down),
                    cuts_.depth.length(layer),
                    cuts_.columns.length(across),
                    a.from(row, k),
                    {},
                    whole.from(index * m.rows + row, column),
                    m.arithmetic};
    product.a.view.data += index * m.rows * m.depth;
    if (m.packed_b) {
      product.packed_b = packed_b + packed_floats(m.depth, column, m.arithmetic);
    } else {
      product.b = b.from(k, column);
      product.b.view.data += index * m.depth * m.columns;
    }
    std::byte* const memory = scratch + thread * own_bytes;
    const Epilogue to = product.c;
    if (spares_mask()) {
      const std::int64_t used = product_scratch_bytes(cuts_.depth.piece, cuts_.columns.piece);
      product.c = {reinterpret_cast<float*>(memory + used), product.columns};
    }
    multiply(product, memory);
    if (spares_mask()) finish_sums(product.c.data, product.columns, product.rows, product.columns, to);
  });
  if (cuts_depth()) add_partial_results(m, threads_, partial_results, cuts_.depth.count(), c);
}

}  // namespace octavo::cpu
