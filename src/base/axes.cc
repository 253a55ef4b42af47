#include "base/axes.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"

namespace octavo {

Ints index_range(std::int64_t first, std::int64_t last) {
  Ints values(std::max<std::int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Ints other_axes(std::int64_t rank, const Ints& axes) {
  Ints others = index_range(0, rank);
  std::erase_if(others, [&](std::int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  return others;
}

Ints long_axes(const Ints& shape) {
  Ints axes = index_range(0, std::ssize(shape));
  std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
  return axes;
}

std::int64_t resolve_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) refuse("axis {} is out of range for {} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

bool fits_shape(const Shape& shape, const Shape& wanted) {
  return std::ranges::equal(
      shape, wanted, [](std::int64_t size, std::int64_t fixed) { return fixed == none || size == fixed; });
}

Shape with_last_axis_as(Shape shape, const Shape& wanted) {
  if (shape.size() == wanted.size() + 1 && shape.back() == 1) shape.pop_back();
  if (shape.size() + 1 == wanted.size() && wanted.back() == 1) shape.push_back(1);
  return shape;
}

}  // namespace octavo
