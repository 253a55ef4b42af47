#pragma once

// Layers that join a list of inputs. In the elementwise ones, sizes of 1 broadcast, and an input with fewer
// axes gains them after the batch axis. A step is masked if it is masked in every input.

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct Add : Layer {
  explicit Add(const LayerOptions& options = {});
};
struct Subtract : Layer {
  explicit Subtract(const LayerOptions& options = {});
};
struct Average : Layer {
  explicit Average(const LayerOptions& options = {});
};

// These three pass over an input where it is masked.
struct Multiply : Layer {
  explicit Multiply(const LayerOptions& options = {});
};
struct Maximum : Layer {
  explicit Maximum(const LayerOptions& options = {});
};
struct Minimum : Layer {
  explicit Minimum(const LayerOptions& options = {});
};

struct ConcatenateOptions {
  std::int64_t axis = -1;
  std::string name{};
};
struct Concatenate : Layer {
  explicit Concatenate(const ConcatenateOptions& options = {});
};

struct DotOptions {
  bool normalize = false;  ///< gives cosines
  std::string name{};
};
/// Sums the products of two inputs over an axis, row by row. `axes` is one for both, or one each.
struct Dot : Layer {
  explicit Dot(const OneOrMore<std::int64_t>& axes, const DotOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
