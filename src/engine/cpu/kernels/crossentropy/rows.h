#pragma once

// The vector loops of softmax cross-entropy. Each takes one row's logits for a stretch of the classes.

#include <cmath>
#include <cstdint>

namespace octavo::cpu::crossentropy {

struct Stretch {
  float shift, total;  // the logits' powers are e^(logit - shift)
  float largest;       // the logit at `best`
  std::int32_t best;   // counted from the stretch's start
};

/// Whether a later logit takes the argmax from an earlier one.
inline bool beats(float later, float earlier) { return !std::isnan(earlier) && !(later <= earlier); }

/// `powers` may be the logits.
Stretch exponentiate(const float* logits, std::int64_t width, bool finds_best, float* powers);
/// Multiplies the powers, and adds them to `sums` unless that is null.
void scale_powers(float* powers, std::int64_t width, float factor, float* sums);

}  // namespace octavo::cpu::crossentropy
