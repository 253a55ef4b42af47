#include "engine/cpu/kernels/recurrent/weights.h"

#include "engine/cpu/parallel.h"

namespace octavo::cpu::recurrent {
namespace {

constexpr std::int64_t floats_per_task = 1 << 15;

// A weight gradient goes piece by piece, through copies that fit the second-level cache.
constexpr std::int64_t piece_depth = 192, piece_columns = 256, piece_rows = 96;
constexpr std::int64_t piece_stride = 112;  // an odd number of cache lines
constexpr std::int64_t tasks_per_thread = 4;

}  // namespace

void pack(const Recurrence& r, const float* weights, std::int64_t rows, const GateOrder& order,
          float* panels) {
  const std::int64_t panel = r.loops.panel;
  const ConstRows source{weights, r.cell.gates * r.units};
  // A few rows at a time, so that both sides move through memory in runs.
  constexpr std::int64_t together = 8;
  const std::int64_t grain = round_up(divide_up(floats_per_task, r.gate_width), together);
  parallel_ranges(r.threads, rows, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += together) {
      for (std::int64_t column = 0; column < r.gate_width; column += panel) {
        const std::int64_t unit = column % r.padded_units, real = std::min(panel, r.units - unit);
        const ConstRows from = source.from(0, order[column / r.padded_units] * r.units + unit);
        for (std::int64_t row = first; row < std::min(end, first + together); ++row) {
          float* to = panels + column * rows + row * panel;
          std::fill(std::copy_n(from[row], real, to), to + panel, 0.0F);
        }
      }
    }
  });
}

void pack_transposed(const Recurrence& r, const float* weights, std::int64_t rows, const GateOrder& order,
                     float* panels) {
  const std::int64_t panel = r.loops.panel;
  const ConstRows source{weights, r.cell.gates * r.units};
  const int threads = rows * r.gate_width > floats_per_task ? r.threads : 1;
  parallel_ranges(threads, rows, panel, [&](std::int64_t begin, std::int64_t end) {
    const Rows to{panels + begin * r.gate_width, panel};
    std::fill_n(to.data, r.gate_width * panel, 0.0F);
    for (int slot = 0; slot < r.cell.gates; ++slot) {
      for (std::int64_t first = 0; first < r.units; first += panel) {
        const std::int64_t count = std::min(panel, r.units - first);
        for (std::int64_t row = begin; row < end; ++row) {
          const float* from = source[row] + order[slot] * r.units + first;
          const Rows column = to.from(slot * r.padded_units + first, row - begin);
          for (std::int64_t i = 0; i < count; ++i) *column[i] = from[i];
        }
      }
    }
  });
}

void multiply(const Recurrence& r, const Matmul& matmul, int threads) {
  if (threads == 1) return r.loops.multiply(matmul);
  const std::int64_t grain = r.padded(divide_up(matmul.columns, threads));
  parallel_ranges(threads, matmul.columns, grain, [&](std::int64_t begin, std::int64_t end) {
    Matmul part = matmul;
    part.right += begin * matmul.depth;
    if (part.addend.data != nullptr) part.addend.data += begin;
    part.out.data += begin;
    part.columns = end - begin;
    if (begin > 0) part.upcoming = {};
    r.loops.multiply(part);
  });
}

bool WeightGradient::takes_both_kernels(const Recurrence& r) {
  constexpr std::int64_t least_positions_per_row = 16;  // with fewer, the wider sums cost more than they save
  return r.cell.recurrent_order == input_order && !r.embedded() &&
         r.positions() >= least_positions_per_row * (r.features + r.units);
}

WeightGradient::WeightGradient(const Recurrence& recurrence, BumpAllocator& memory)
    : r_(recurrence),
      columns_(r_.padded(divide_up(r_.gate_width, divide_up(r_.gate_width, piece_columns)))),
      parts_(
          std::min(divide_up(tasks_per_thread * r_.threads, divide_up(r_.gate_width, columns_)),
                   // Each part is a whole kernel, so it must sum at least as many positions as that has rows.
                   divide_up(r_.positions(), std::max({piece_depth, r_.features, r_.units})))),
      part_rows_((takes_both_kernels(r_) ? r_.features + r_.units : std::max(r_.features, r_.units)) + 1),
      partial_(memory.take_rows(parts_ * part_rows_, r_.gate_width)),
      inputs_(memory.take_rows(r_.threads, piece_depth * piece_stride)),
      panels_(memory.take_rows(r_.threads, piece_depth * columns_)) {}

void WeightGradient::compute(Request request) const {
  for (Factor& factor : request.factors) {
    if (factor.kernel == nullptr) factor.rows = 0;
  }
  if (request.rows() == 0 && request.bias == nullptr) return;
  parallel_for(r_.threads, parts_ * divide_up(r_.gate_width, columns_), [&](std::int64_t task, int thread) {
    accumulate(request, task % parts_, task / parts_ * columns_, thread);
  });
  parallel_ranges(r_.threads, request.rows() + (request.bias == nullptr ? 0 : 1),
                  floats_per_task / (parts_ * r_.gate_width), [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t row = begin; row < end; ++row) add_up_parts(request, row);
                  });
}

void WeightGradient::accumulate(const Request& request, std::int64_t part, std::int64_t column,
                                int thread) const {
  const std::int64_t columns = std::min(columns_, r_.gate_width - column);
  const Rows sums = partial_.from(part * part_rows_, column), inputs{inputs_[thread], piece_stride};
  for (std::int64_t row = 0; row <= request.rows(); ++row) std::fill_n(sums[row], columns, 0.0F);

  const std::int64_t end = request.count * (part + 1) / parts_;
  for (std::int64_t first = request.count * part / parts_; first < end; first += piece_depth) {
    const std::int64_t depth = std::min(piece_depth, end - first);
    r_.loops.pack_and_total(request.gate_gradients.from(first, column), depth, columns, panels_[thread],
                            sums[request.rows()]);
    for (std::int64_t row = 0; row < request.rows(); row += piece_rows) {
      const std::int64_t rows = std::min(piece_rows, request.rows() - row);
      const auto& [upper, lower] = request.factors;
      const std::int64_t above = std::clamp<std::int64_t>(upper.rows - row, 0, rows);
      if (above > 0) r_.loops.gather(upper.inputs.from(first, row), depth, above, inputs);
      if (above < rows)
        r_.loops.gather(lower.inputs.from(first, row + above - upper.rows), depth, rows - above,
                        inputs.from(0, above));
      // Whole rows lie together, so the last matmul of a piece can fetch the next one.
      const bool fetches = row + rows == request.rows() && columns == r_.gate_width;
      const std::int64_t fetched = fetches ? std::min(piece_depth, end - first - depth) : 0;
      r_.loops.multiply({.left = {inputs.data, 1},
                         .left_step = inputs.stride,
                         .right = panels_[thread],
                         .addend = sums.from(row),
                         .out = sums.from(row),
                         .rows = rows,
                         .depth = depth,
                         .columns = columns,
                         .upcoming = request.gate_gradients.from(first + depth).span(fetched)});
    }
  }
}

void WeightGradient::add_up_parts(const Request& request, std::int64_t row) const {
  for (std::int64_t part = 1; part < parts_; ++part)
    r_.loops.add(partial_[part * part_rows_ + row], partial_[row], r_.gate_width);
  const auto& [upper, lower] = request.factors;
  const std::int64_t width = r_.cell.gates * r_.units;
  float* to = request.bias;
  if (row < request.rows())
    to = row < upper.rows ? upper.kernel + row * width : lower.kernel + (row - upper.rows) * width;
  for (int slot = 0; slot < r_.cell.gates; ++slot) {
    std::copy_n(partial_[row] + slot * r_.padded_units, r_.units, to + request.order[slot] * r_.units);
  }
}

}  // namespace octavo::cpu::recurrent
