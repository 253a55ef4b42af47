#pragma once

// The vector loops of attention. Scores lie with a key in each row and a query in each column, so that a
// softmax needs no sum across a vector.

#include <cstdint>

namespace octavo::cpu::attention {

/// Aligned rows of whole vectors, one after the other.
struct Columns {
  float* data;
  std::int64_t rows, width;
  const std::uint8_t* allowed;  // null if every score counts
  std::int64_t allowed_stride;
};

struct SoftmaxOptions {
  const float* bias;  // laid out as the scores; may be null
  float masked_score;
  bool zeroes_masked;
  std::int64_t skipped;  // further keys, which are hidden from every column and have no row
};

/// The weight in row r and column c has position `first + r + c * column_step` in the draw.
struct Dropout {
  std::uint32_t first_key, second_key, first, column_step, dropped_below;
  float kept_scale;
};

/// Replaces scores by their softmax down each column. Says whether the skipped keys would weigh nothing.
bool softmax_columns(const Columns& scores, const SoftmaxOptions& options);
/// `kept` may be the weights themselves.
void drop_weights(const Columns& weights, const Dropout& dropout, float* kept);
/// Replaces the cotangents of `kept`, which are the `weights` after any dropout, by those of their scores.
void pull_back_softmax(const Columns& cotangents, const float* weights, const float* kept);

}  // namespace octavo::cpu::attention
