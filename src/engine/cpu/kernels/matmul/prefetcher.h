#pragma once

#include <array>
#include <cstdint>

#include "base/numbers.h"

namespace octavo::cpu {

/// Rows of floats in memory.
struct Region {
  const float* data = nullptr;
  std::int64_t stride = 0, rows = 0, columns = 0;
};

/// Memory that will be used next.
using Upcoming = std::array<Region, 3>;

/// Spreads the requests for upcoming memory over a number of steps.
class Prefetcher {
 public:
  Prefetcher(const Upcoming& regions, std::int64_t steps) : next_(regions.begin()), end_(regions.end()) {
    for (const Region& region : regions) lines_per_step_ += region.rows * divide_up(region.columns, line);
    lines_per_step_ = divide_up(lines_per_step_, steps);
  }

  [[gnu::always_inline]] void step() {
    for (credit_ += lines_per_step_; credit_ > 0; left_.data += left_.stride, --left_.rows) {
      for (; left_.rows == 0; left_ = *next_++) {
        if (next_ == end_) return;
      }
      for (std::int64_t column = 0; column < left_.columns; column += line, --credit_) {
        __builtin_prefetch(left_.data + column, 0, 2);
      }
    }
  }

 private:
  static constexpr std::int64_t line = 16;

  Upcoming::const_iterator next_, end_;
  Region left_;
  std::int64_t lines_per_step_ = 0, credit_ = 0;
};

}  // namespace octavo::cpu
