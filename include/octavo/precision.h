#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace octavo {

/// How exactly a TPU or GPU multiplies float32 matrices. CPUs always use full precision.
enum class MatmulPrecision : std::uint8_t {
  fast,     ///< one bfloat16 pass on a TPU, TF32 on a recent GPU
  high,     ///< three bfloat16 passes on a TPU, TF32 on a recent GPU
  highest,  ///< float32
};

/// Functions are compiled again when this changes.
void set_matmul_precision(MatmulPrecision precision);
MatmulPrecision matmul_precision();

}  // namespace octavo
#pragma GCC visibility pop
