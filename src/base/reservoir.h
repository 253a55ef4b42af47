#pragma once

#include <vector>

#include "base/host_random.h"

namespace octavo {

/// Keeps all the values that it is given or, once they pass `room`, a uniform sample of them.
class Reservoir {
 public:
  explicit Reservoir(std::int64_t room) : room_(room) {}

  void add(float value) {
    if (++seen_ <= room_) return values_.push_back(value);
    if (room_ == 0) return;
    if (const std::int64_t place = random_.below(seen_); place < room_) values_[place] = value;
  }

  std::int64_t seen() const { return seen_; }
  /// In no particular order, so the caller may sort them.
  std::vector<float>& values() { return values_; }

 private:
  std::int64_t room_, seen_ = 0;
  std::vector<float> values_;
  HostRandom random_{0, 0};
};

}  // namespace octavo
