#pragma once

// Applies the small matrices of a convolution's transforms to rows of channels. They are a few elements deep,
// too few to repay the set-up of a `Product`.

#include <cstdint>

namespace octavo::cpu::conv {

/// A matrix whose elements are read one by one.
struct Scalars {
  const float* data;
  std::int64_t row_step, column_step;

  Scalars transposed() const { return {data, column_step, row_step}; }
  Scalars from(std::int64_t row, std::int64_t column) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
};

/// A matrix that is read or written by vectors.
template <class Float>
struct VectorRows {
  Float* data;
  std::int64_t row_step;
};

/// Several matmuls with one A, whose Bs and Cs are evenly spaced.
struct Repeats {
  std::int64_t count = 1, b_step = 0, c_step = 0;
};

struct RowMix {
  std::int64_t rows, depth, width;
  Scalars a;
  VectorRows<const float> b;
  VectorRows<float> c;
  bool accumulate = false;
  Repeats repeats{};
};

/// C = A B, or C += A B.
void mix_rows(const RowMix& mix);

}  // namespace octavo::cpu::conv
