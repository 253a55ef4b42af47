#include "engine/cpu/kernels/recurrent/weights.h"

#include "engine/cpu/parallel.h"

namespace octavo::cpu::recurrent {
namespace {

constexpr std::int64_t floats_per_task = 1 << 15;
constexpr std::int64_t tasks_per_thread = 4, most_task_columns = 256, least_part_positions = 192;

std::byte* bytes_of(float* scratch) { return reinterpret_cast<std::byte*>(scratch); }

/// A row for each position or token: the inputs of both factors, and then a one for the bias.
class JoinedInputs final : public Gather {
 public:
  JoinedInputs(const Recurrence& recurrence, const WeightGradient::Request& request)
      : r_(recurrence), request_(request) {}

  void read(const Block& block, float* to, std::int64_t stride) const override {
    std::int64_t done = 0, skipped = block.column;
    for (const WeightGradient::Factor& factor : request_.factors) {
      const std::int64_t count = std::min(factor.rows - skipped, block.columns - done);
      if (count > 0)
        r_.loops.gather(factor.inputs.from(block.row, skipped), block.rows, count, {to + done, stride});
      done += std::max<std::int64_t>(count, 0);
      skipped = std::max<std::int64_t>(skipped - factor.rows, 0);
    }
    for (std::int64_t row = 0; done < block.columns && row < block.rows; ++row) to[row * stride + done] = 1;
  }

 private:
  const Recurrence& r_;
  const WeightGradient::Request& request_;
};

}  // namespace

void Gates::read(const Block& block, float* to, std::int64_t stride) const {
  for (std::int64_t done = 0, count = 0; done < block.columns; done += count) {
    const std::int64_t slot = (block.column + done) / r_.padded_units,
                       unit = (block.column + done) % r_.padded_units;
    count = std::min(r_.padded_units - unit, block.columns - done);
    for (std::int64_t row = block.row; row < block.row + block.rows; ++row) {
      const std::int64_t real = row < rows_ ? std::clamp<std::int64_t>(r_.units - unit, 0, count) : 0;
      float* const out = to + (row - block.row) * stride + done;
      if (real > 0) std::copy_n(weights_[row] + order_[slot] * r_.units + unit, real, out);
      std::fill(out + real, out + count, 0.0F);
    }
  }
}

void Gates::pack(bool transposed, float* to, Rows scratch) const {
  const std::int64_t depth = transposed ? r_.gate_width : rows_,
                     columns = transposed ? r_.padded(rows_) : r_.gate_width;
  const bool is_as_given =
      order_ == input_order && r_.units == r_.padded_units && depth * columns == rows_ * r_.gate_width;
  const Factor all =
      is_as_given ? Factor({weights_.data, weights_.stride, transposed}) : Factor(*this, transposed);
  const std::int64_t piece =
      round_up(divide_up(floats_per_task, std::max<std::int64_t>(depth, 1)), tile_shape().columns);
  parallel_for(r_.threads, divide_up(columns, piece), [&](std::int64_t index, int thread) {
    const std::int64_t first = index * piece;
    pack_right(all.from(0, first), depth, std::min(piece, columns - first), Arithmetic::fast,
               to + first * depth, bytes_of(scratch[thread]));
  });
}

Rows take_product_scratch(const Recurrence& r, BumpAllocator& memory) {
  const std::int64_t widest = std::max(r.gate_width, r.padded(r.features));
  return memory.take_rows(r.threads, product_scratch_bytes(std::max(widest, r.positions()), widest) / 4);
}

void multiply_on(int threads, const Product& product) {
  if (threads == 1) return multiply(product);
  const std::int64_t grain = round_up(divide_up(product.columns, threads), tile_shape().columns);
  parallel_ranges(threads, product.columns, grain, [&](std::int64_t begin, std::int64_t end) {
    Product part = product;
    part.packed_b += begin * product.depth;
    part.c = product.c.from(0, begin);
    part.columns = end - begin;
    if (begin > 0) part.upcoming = {};
    multiply(part);
  });
}

bool WeightGradient::takes_both_kernels(const Recurrence& r) {
  constexpr std::int64_t least_positions_per_row = 16;  // with fewer, the wider sums cost more than they save
  return r.cell.recurrent_order == input_order && !r.embedded() &&
         r.positions() >= least_positions_per_row * (r.features + r.units);
}

WeightGradient::WeightGradient(const Recurrence& recurrence, BumpAllocator& memory, Rows product_scratch)
    : r_(recurrence),
      columns_(r_.padded(divide_up(r_.gate_width, divide_up(r_.gate_width, most_task_columns)))),
      parts_(
          std::min(divide_up(tasks_per_thread * r_.threads, divide_up(r_.gate_width, columns_)),
                   // Each part is a whole kernel, so it must sum at least as many positions as that has rows.
                   divide_up(r_.positions(), std::max({least_part_positions, r_.features, r_.units})))),
      part_rows_((takes_both_kernels(r_) ? r_.features + r_.units : std::max(r_.features, r_.units)) + 1),
      partial_(memory.take_rows(parts_ * part_rows_, r_.gate_width)),
      product_scratch_(product_scratch) {}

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
  const std::int64_t first = request.count * part / parts_, end = request.count * (part + 1) / parts_;
  const JoinedInputs inputs(r_, request);
  const ConstRows gradients = request.gate_gradients.from(first, column);
  multiply({.rows = request.rows() + (request.bias == nullptr ? 0 : 1),
            .depth = end - first,
            .columns = std::min(columns_, r_.gate_width - column),
            .a = cpu::Factor(inputs, true).from(0, first),
            .b = MatrixView{gradients.data, gradients.stride},
            .c = {partial_[part * part_rows_] + column, partial_.stride}},
           bytes_of(product_scratch_[thread]));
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
