#include "engine/cpu/kernels/matmul/pairs.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include <algorithm>
#include <array>

#define OCTAVO_BFLOAT16_TARGET __attribute__((target("avx512f,avx512bw,avx512bf16")))

namespace octavo::cpu {
namespace {

constexpr std::int64_t lanes = 16;

/// Zeros take the place of what lies past `count`.
OCTAVO_BFLOAT16_TARGET inline __m512 load_first(const float* from, std::int64_t count) {
  return _mm512_maskz_loadu_ps((1U << std::clamp<std::int64_t>(count, 0, lanes)) - 1, from);
}

OCTAVO_BFLOAT16_TARGET inline __m512i rounded(__m512 low, __m512 high) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low));
}

constexpr auto halves_in_turn = [] {
  std::array<std::uint16_t, 2 * lanes> order{};
  for (int i = 0; i < 2 * lanes; ++i) order[i] = static_cast<std::uint16_t>(i / 2 + i % 2 * lanes);
  return order;
}();

}  // namespace

OCTAVO_BFLOAT16_TARGET void pair_columns(const float* from, std::int64_t from_stride, std::int64_t rows,
                                         std::int64_t columns, float* to, std::int64_t to_stride) {
  for (std::int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    std::int64_t i = 0;
    for (; i + 2 * lanes <= columns; i += 2 * lanes)
      _mm512_storeu_si512(to + i / 2, rounded(_mm512_loadu_ps(from + i), _mm512_loadu_ps(from + i + lanes)));
    if (i == columns) continue;
    const __m512 low = load_first(from + i, columns - i),
                 high = load_first(from + i + lanes, columns - i - lanes);
    _mm512_storeu_si512(to + i / 2, rounded(low, high));
  }
}

OCTAVO_BFLOAT16_TARGET void pair_rows(const float* from, std::int64_t from_stride, std::int64_t rows,
                                      std::int64_t columns, float* to, std::int64_t to_stride) {
  const __m512i order = _mm512_loadu_si512(halves_in_turn.data());
  for (std::int64_t row = 0; row < rows; row += 2, from += 2 * from_stride, to += to_stride) {
    const std::int64_t below = row + 1 < rows ? columns : 0;
    std::int64_t i = 0;
    for (; i + lanes <= below; i += lanes) {
      const __m512i both = rounded(_mm512_loadu_ps(from + i), _mm512_loadu_ps(from + from_stride + i));
      _mm512_storeu_si512(to + i, _mm512_permutexvar_epi16(order, both));
    }
    for (; i < columns; i += lanes) {
      const __m512i both =
          rounded(load_first(from + i, columns - i), load_first(from + from_stride + i, below - i));
      _mm512_storeu_si512(to + i, _mm512_permutexvar_epi16(order, both));
    }
  }
}

}  // namespace octavo::cpu

#endif
