#pragma once

// Rounds floats to bfloat16, and puts neighbours along a product's depth into one 32-bit word, as the
// processor's dot product wants them. An odd one out is paired with zero. Needs `has_bfloat16_products`.

#include <cstdint>

namespace octavo::cpu {

/// Both write whole vectors of 16 words.
void pair_columns(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
                  float* to, std::int64_t to_stride);
void pair_rows(const float* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               float* to, std::int64_t to_stride);

}  // namespace octavo::cpu
