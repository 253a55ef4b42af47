#pragma once

// Between Keras's layout of weights and the kernels', in which each gate is padded to whole granules.

#include "engine/cpu/kernels/matmul/product.h"
#include "engine/cpu/kernels/recurrent/workspace.h"

namespace octavo::cpu::recurrent {

/// Rows of Keras's gates, as a matrix of `gate_width` columns with rows of zeros below it.
class Gates final : public Gather {
 public:
  Gates(const Recurrence& recurrence, const float* weights, std::int64_t rows, const GateOrder& order)
      : r_(recurrence), weights_{weights, r_.cell.gates * r_.units}, rows_(rows), order_(order) {}

  void read(const Block& block, float* to, std::int64_t stride) const override;

  /// As the right side of a product with `gate_width` columns or, if transposed, of that depth and with the
  /// padded rows for columns. `scratch` has a row for each thread.
  void pack(bool transposed, float* to, Rows scratch) const;

 private:
  const Recurrence& r_;
  ConstRows weights_;
  std::int64_t rows_;
  GateOrder order_;
};

/// A row for each thread, which is enough for any of the recurrence's products.
Rows take_product_scratch(const Recurrence& recurrence, BumpAllocator& memory);

/// Runs a product of plain rows and packed weights, with its columns split among `threads`.
void multiply_on(int threads, const Product& product);

/// Computes the gradients of one or two kernels and a bias, as sums over positions or tokens.
class WeightGradient {
 public:
  struct Factor {
    InputRows inputs{};
    std::int64_t rows = 0;    // of the kernel
    float* kernel = nullptr;  // null if not wanted
  };
  struct Request {
    std::array<Factor, 2> factors{};
    ConstRows gate_gradients{};
    std::int64_t count = 0;  // rows of those, and of the inputs
    GateOrder order{};
    float* bias = nullptr;  // null if not wanted

    std::int64_t rows() const { return factors[0].rows + factors[1].rows; }
  };

  /// Whether one pass over the gates' gradients serves both kernels. Only then may a request have two
  /// factors.
  static bool takes_both_kernels(const Recurrence& recurrence);

  WeightGradient(const Recurrence& recurrence, BumpAllocator& memory, Rows product_scratch);
  void compute(Request request) const;

 private:
  void accumulate(const Request& request, std::int64_t part, std::int64_t column, int thread) const;
  void add_up_parts(const Request& request, std::int64_t row) const;

  const Recurrence& r_;
  std::int64_t columns_;  // per task
  std::int64_t parts_;    // of the sum: each has its own result, so that the order of additions is fixed
  std::int64_t part_rows_;
  Rows partial_;  // for each part, the kernels' rows and then the bias
  Rows product_scratch_;
};

}  // namespace octavo::cpu::recurrent
