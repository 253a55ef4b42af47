#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace octavo {

/// How exactly float32 matrices are multiplied. A CPU always multiplies them in float32.
enum class MatmulPrecision : std::uint8_t {
  fast,     ///< one bfloat16 pass on a TPU, TF32 on a recent GPU
  high,     ///< three bfloat16 passes on a TPU, TF32 on a recent GPU
  highest,  ///< float32; on the built-in engine without Winograd's, Fourier's or Strassen's method
};

/// Functions are compiled again when this changes.
void set_matmul_precision(MatmulPrecision precision);
MatmulPrecision matmul_precision();

}  // namespace octavo
#pragma GCC visibility pop
