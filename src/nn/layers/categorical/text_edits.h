#pragma once

// A TextVectorization's own `standardize` function, as the Python package recorded it: a list of edits.

#include <functional>
#include <string>
#include <vector>

#include "octavo/config.h"

namespace octavo {

class TextEdits {
 public:
  TextEdits() = default;
  /// From {"version": 1, "edits": [...]}; docs/preprocessing.md has the format.
  explicit TextEdits(const Config& recorded);

  /// Any number of threads may call it.
  Tensor operator()(const Tensor& texts) const;

 private:
  std::vector<std::function<void(std::string&)>> edits_;
};

}  // namespace octavo
