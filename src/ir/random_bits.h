#pragma once

// Random numbers are two keyed rounds of the hash over each element's position. A draw is a uint32 vector of
// the two keys and the first element's position.

#include "ir/graph.h"

namespace octavo::ir {

/// Only the top bits of the hash are kept, as many as a float32 holds.
inline constexpr int random_bit_count = 24;
inline constexpr double random_bits_limit = 1 << random_bit_count;

/// Integers from 0 to below the limit. Each key has one element. So has `first`, or it is absent for 0.
Value random_bits(const Shape& shape, Value first_key, Value second_key, Value first);
Value random_bits(const Shape& shape, Value draw);

/// If `random_bits` made `bits`, the draw that gives the same. Otherwise it is absent.
Value draw_of(Value bits);

}  // namespace octavo::ir
