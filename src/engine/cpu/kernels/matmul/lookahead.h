#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/cpu/kernels/matmul/prefetcher.h"

namespace octavo::cpu {

/// Covers a region with evenly spaced addresses, one run of them for each tile of a product. A tile asks for
/// an address in each turn of its loop, since all at once would stall it. They may lie past the region.
class Lookahead {
 public:
  struct Run {
    std::uintptr_t next, step;

    [[gnu::always_inline]] void fetch() {
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
      next += step;
    }
  };

  /// Runs follow the rows, unless there are too few tiles for that and the columns need fewer.
  Lookahead(Region region, std::int64_t turns, std::int64_t tiles) {
    if (region.rows <= 0 || turns == 0) return;
    if (region.stride == region.columns) region = {region.data, 0, 1, region.rows * region.columns};
    const std::int64_t row_bytes = 4 * region.columns, stride = 4 * region.stride;
    const std::int64_t lines = divide_up(row_bytes, line) + 1;  // rows need not begin with a line
    const std::int64_t across = divide_up(lines, turns), down = divide_up(region.rows, turns);
    if (region.rows * across <= std::max(tiles, lines * down)) {
      step_ = std::min(line, divide_up(row_bytes + line, across * turns));
      inner_ = {across, step_ * turns};
      outer_ = {region.rows, stride};
    } else {
      step_ = stride;
      inner_ = {lines, line};
      outer_ = {down, stride * turns};
    }
    restart(region.data);
  }

  /// Turns to a region of the same shape, if there is one.
  void restart(const float* data) {
    first_ = reinterpret_cast<std::uintptr_t>(data);
    done_ = 0;
    left_ = data == nullptr ? 0 : outer_.count;
  }

  [[gnu::always_inline]] Run take() {
    if (left_ == 0) return {reinterpret_cast<std::uintptr_t>(this), 0};
    const Run run{first_ + done_ * inner_.step, static_cast<std::uintptr_t>(step_)};
    if (++done_ == inner_.count) {
      done_ = 0;
      first_ += outer_.step;
      --left_;
    }
    return run;
  }

 private:
  static constexpr std::int64_t line = 64;

  /// Of runs, whose starts are `step` bytes apart.
  struct Series {
    std::int64_t count = 0, step = 0;
  };

  Series inner_, outer_;
  std::int64_t step_ = 0, done_ = 0, left_ = 0;
  std::uintptr_t first_ = 0;
};

}  // namespace octavo::cpu
