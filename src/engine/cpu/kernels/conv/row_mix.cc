#include "engine/cpu/kernels/conv/row_mix.h"

#include <array>

#include "base/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/conv/row_mix.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::conv::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

namespace {

constexpr std::int64_t tallest_tile = 6;

/// The first `repeated` lanes belong to an earlier tile too, and must not be added twice.
template <int Rows, int Vectors>
HWY_INLINE void multiply_tile(const RowMix& p, const float* a, const float* b, float* c,
                              std::int64_t repeated) {
  RegisterTile<Rows, Vectors> tile;
  tile.clear();
  tile.accumulate(a, p.a.row_step, p.a.column_step, b, p.b.row_step, p.depth);
  if (p.accumulate) {
    tile.for_each([&](int row, std::int64_t column, FloatVector& sum) HWY_ATTR {
      if constexpr (Vectors == 1) sum = hn::IfThenZeroElse(hn::FirstN(Floats(), repeated), sum);
      sum = hn::Add(sum, hn::LoadU(Floats(), c + row * p.c.row_step + column));
    });
  }
  tile.store(c, p.c.row_step);
}

/// One panel stays in the first-level cache while `tall` tiles of `Rows` rows pass it, then shorter ones.
template <int Rows, int Vectors>
HWY_INLINE void multiply_panel(const RowMix& p, const float* b, float* c, std::int64_t tall,
                               std::int64_t repeated) {
  std::int64_t row = 0;
  for (; row < tall * Rows; row += Rows) {
    multiply_tile<Rows, Vectors>(p, p.a.data + row * p.a.row_step, b, c + row * p.c.row_step, repeated);
  }
  if constexpr (Rows > 3) {
    for (; row < p.rows; row += Rows - 1) {
      multiply_tile<Rows - 1, Vectors>(p, p.a.data + row * p.a.row_step, b, c + row * p.c.row_step, repeated);
    }
  }
}

template <int Rows>
HWY_NOINLINE void multiply_by_tiles(const RowMix& mix, std::int64_t tiles) {
  const RowMix p = mix;  // vector stores could alias the original
  const std::int64_t tall = p.rows - tiles * (Rows - 1), whole = p.width - p.width % (2 * lanes);
  const auto b = [&](std::int64_t i, std::int64_t column) {
    return p.b.data + i * p.repeats.b_step + column;
  };
  const auto c = [&](std::int64_t i, std::int64_t column) {
    return p.c.data + i * p.repeats.c_step + column;
  };
  for (std::int64_t i = 0; i < p.repeats.count; ++i) {
    for (std::int64_t column = 0; column < whole; column += 2 * lanes) {
      multiply_panel<Rows, 2>(p, b(i, column), c(i, column), tall, 0);
    }
  }
  for (std::int64_t column = whole; column < p.width; column += lanes) {
    const std::int64_t first = std::min(column, p.width - lanes);
    for (std::int64_t i = 0; i < p.repeats.count; ++i) {
      multiply_panel<Rows, 1>(p, b(i, first), c(i, first), tall, column - first);
    }
  }
}

void multiply_narrow(const RowMix& p, const float* b, float* c) {
  for (std::int64_t row = 0; row < p.rows; ++row, c += p.c.row_step) {
    for (std::int64_t column = 0; column < p.width; ++column) {
      float sum = 0;
      for (std::int64_t k = 0; k < p.depth; ++k) sum += *p.a.from(row, k).data * b[k * p.b.row_step + column];
      c[column] = p.accumulate ? c[column] + sum : sum;
    }
  }
}

}  // namespace

/// The rows are shared evenly among the fewest tiles, because short tiles are slow.
void mix_here(const RowMix& p) {
  static constexpr std::array by_height{multiply_by_tiles<1>, multiply_by_tiles<2>, multiply_by_tiles<3>,
                                        multiply_by_tiles<4>, multiply_by_tiles<5>, multiply_by_tiles<6>};
  if (p.width < lanes) {
    for (std::int64_t i = 0; i < p.repeats.count; ++i) {
      multiply_narrow(p, p.b.data + i * p.repeats.b_step, p.c.data + i * p.repeats.c_step);
    }
  } else if (const std::int64_t tiles = divide_up(p.rows, tallest_tile); tiles > 0) {
    by_height[divide_up(p.rows, tiles) - 1](p, tiles);
  }
}

}  // namespace octavo::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::conv {

HWY_EXPORT(mix_here);

void mix_rows(const RowMix& mix) { HWY_DYNAMIC_DISPATCH(mix_here)(mix); }

}  // namespace octavo::cpu::conv
#endif
