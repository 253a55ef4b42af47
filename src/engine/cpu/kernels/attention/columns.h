#pragma once

// The vector loops of attention. Scores lie with a key in each row and a query in each column, so that a
// softmax needs no sum across a vector.

#include <cstdint>

namespace octavo::cpu::attention {

/// Aligned rows of whole vectors, one after the other.
struct Columns {
  float* data;
  std::int64_t rows, width;
  const std::uint8_t* allowed;  // laid out as `data`; null if every score counts
};

struct SoftmaxOptions {
  const float* bias;  // laid out as the scores; may be null
  float masked_score;
  bool zeroes_masked;
};

/// Replaces scores by their softmax down each column.
void softmax_columns(const Columns& scores, const SoftmaxOptions& options);
/// Replaces the cotangents of `weights` by those of their scores.
void pull_back_softmax(const Columns& cotangents, const float* weights);

}  // namespace octavo::cpu::attention
