#pragma once

// Matmuls. They are this engine's own because oneDNN's allocate on every call and cannot
// skip zeros.
//
// Skipping a zero never changes a result beyond the sign of a zero. Where the other operand holds a NaN or
// an infinity the zeros are multiplied after all, so they give NaN as IEEE 754 says.

#include <cstdint>

#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu {

/// A stack of matmuls of A (rows by depth) and B (depth by columns). A call's inputs are A, B, and then
/// the bias, the ReLU mask and the packed B if there are any.
struct Matmul {
  std::int64_t stack = 1, rows = 0, depth = 0, columns = 0;
  bool transpose_a = false, transpose_b = false;
  bool has_bias = false, relu = false, has_relu_mask = false;
  Arithmetic arithmetic = Arithmetic::fast;
  bool packed_b = false;  // by `pack_right`
  float ceiling = no_ceiling;

  std::int64_t multiplications() const { return stack * rows * depth * columns; }
  MatrixView a(const Call& call, std::int64_t index) const {
    return {call.in(0) + index * rows * depth, transpose_a ? rows : depth, transpose_a};
  }
  MatrixView b(const Call& call, std::int64_t index) const {
    return {call.in(1) + index * depth * columns, transpose_b ? depth : columns, transpose_b};
  }
  Epilogue destination(const Call& call, std::int64_t index) const {
    const Epilogue first{.data = call.out(),
                         .stride = columns,
                         .bias = has_bias ? call.in(2) : nullptr,
                         .relu = relu,
                         .ceiling = ceiling,
                         .relu_mask = has_relu_mask ? call.in(has_bias ? 3 : 2) : nullptr};
    return first.from(index * rows, 0);
  }
};

/// Whether the result has so few rows or columns that copying the operands into blocks would not pay.
bool is_thin(const Matmul& matmul);
Kernel make_thin_matmul(const Matmul& matmul);

/// For any matmul with no size of zero. It skips the zeros of an operand that has enough of them.
Kernel make_blocked_matmul(const Matmul& matmul);

}  // namespace octavo::cpu
