#pragma once

// Between Keras's layout of weights and the kernels', in which each gate is padded to whole panels.

#include "engine/cpu/kernels/recurrent/workspace.h"

namespace octavo::cpu::recurrent {

/// Lays `rows` rows of gates out as the right side of a matmul with `gate_width` columns. One row gives a
/// bias.
void pack(const Recurrence& recurrence, const float* weights, std::int64_t rows, const GateOrder& order,
          float* panels);

/// Lays their transpose out as the right side of a matmul of depth `gate_width`.
void pack_transposed(const Recurrence& recurrence, const float* weights, std::int64_t rows,
                     const GateOrder& order, float* panels);

/// Runs a matmul with its columns split among `threads`.
void multiply(const Recurrence& recurrence, const Matmul& matmul, int threads);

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

  WeightGradient(const Recurrence& recurrence, BumpAllocator& memory);
  void compute(Request request) const;

 private:
  void accumulate(const Request& request, std::int64_t part, std::int64_t column, int thread) const;
  void add_up_parts(const Request& request, std::int64_t row) const;

  const Recurrence& r_;
  std::int64_t columns_;  // per task
  std::int64_t parts_;    // of the sum: each has its own result, so that the order of additions is fixed
  std::int64_t part_rows_;
  Rows partial_;  // for each part, the kernels' rows and then the bias
  Rows inputs_, panels_;
};

}  // namespace octavo::cpu::recurrent
