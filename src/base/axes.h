#pragma once

#include "base/vectors.h"
#include "octavo/types.h"

namespace octavo {

/// [first, last).
Ints index_range(std::int64_t first, std::int64_t last);
/// The axes below `rank` that are not in `axes`.
Ints other_axes(std::int64_t rank, const Ints& axes);
/// The axes whose size is not 1.
Ints long_axes(const Ints& shape);
/// Resolves a negative axis, and refuses one that is out of range.
std::int64_t resolve_axis(std::int64_t axis, std::int64_t rank);

/// `wanted` has `none` for each size that may vary.
bool fits_shape(const Shape& shape, const Shape& wanted);
/// As Keras does, adds or drops a last axis of size 1 where that gives the rank of `wanted`.
Shape with_last_axis_as(Shape shape, const Shape& wanted);

}  // namespace octavo
