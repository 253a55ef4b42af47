#pragma once

#include <algorithm>
#include <array>

#include "ir/graph.h"

namespace octavo::cpu {

/// The value whose memory holds `value`: reshapes share their input's.
ir::Value storage(ir::Value value);

/// Where the elements of a tensor lie in some other memory, in elements.
struct Layout {
  static Layout dense(const Shape& shape);

  /// Drops axes of size 1 and merges neighbours where it can, leaving at least one axis.
  Layout collapsed() const;
  bool is_dense() const { return shape.size() == 1 && strides[0] == 1 && offset == 0; }
  /// The length of the stretches, end to end, within which elements that are `period` apart lie in the same
  /// place, as those of a bias do. It is 1 if there are none. The layout must be collapsed.
  std::int64_t repeating_span(std::int64_t period) const;

  /// Calls `visit(done, offset, length)` for each stretch along the last axis that the `count` elements
  /// from `first` on cover. `done` counts the elements before the stretch.
  template <class Visit>
  void for_each_run(std::int64_t first, std::int64_t count, const Visit& visit) const;

  static constexpr std::size_t most_axes = 12;

  Shape shape;
  Ints strides;
  std::int64_t offset = 0;
};

/// Constants, iotas, broadcasts, transposes, slices and reversals need no memory of their own.
bool is_view(const ir::Node& node);

/// A chain of views, folded into one strided read.
struct View {
  ir::Value base;                    // the memory that is read, if any
  const ir::Node* source = nullptr;  // or else the constant or iota; an iota's elements are their offsets
  Layout layout;
};
View resolve_view(ir::Value value);

template <class Visit>
void Layout::for_each_run(std::int64_t first, std::int64_t count, const Visit& visit) const {
  if (count == 0) return;
  const std::int64_t last = std::ssize(shape) - 1;
  std::array<std::int64_t, most_axes> index;
  std::int64_t at = offset;
  for (std::int64_t axis = last; axis > 0; first /= shape[axis--]) {
    index[axis] = first % shape[axis];
    at += index[axis] * strides[axis];
  }
  index[0] = first;
  at += first * strides[0];
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t length = std::min(count - done, shape[last] - index[last]);
    visit(done, at, length);
    done += length;
    at -= index[last] * strides[last];
    index[last] = 0;
    for (std::int64_t axis = last - 1; axis >= 0; --axis) {
      at += strides[axis];
      if (++index[axis] < shape[axis]) break;
      at -= shape[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace octavo::cpu
