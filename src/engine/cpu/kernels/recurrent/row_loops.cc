#include <algorithm>

#include "base/numbers.h"
#include "engine/cpu/kernels/recurrent/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/recurrent/row_loops.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t granule = 2 * lanes;

HWY_INLINE void add_vector(FloatVector addend, float* to) {
  hn::StoreU(hn::Add(hn::LoadU(Floats(), to), addend), Floats(), to);
}

void gather(const recurrent::InputRows& from, std::int64_t count, std::int64_t width, recurrent::Rows to) {
  constexpr std::int64_t rows_ahead = 6;
  const std::int64_t whole = width / lanes * lanes;
  for (std::int64_t row = 0; row < count; ++row) {
    const float *source = from[row], *later = from[std::min(row + rows_ahead, count - 1)];
    for (std::int64_t i = 0; i < whole; i += lanes) {
      __builtin_prefetch(later + i);
      hn::StoreU(hn::LoadU(Floats(), source + i), Floats(), to[row] + i);
    }
    std::copy(source + whole, source + width, to[row] + whole);
  }
}

void sum_groups(const recurrent::GroupSum& sum) {
  constexpr std::int32_t members_ahead = 8;
  const std::int32_t last = sum.bounds[sum.groups] - 1;
  const std::int64_t width = sum.width;
  for (std::int64_t group = 0; group < sum.groups; ++group) {
    float* out = sum.out[group];
    std::fill_n(out, width, 0.0F);
    for (std::int32_t i = sum.bounds[group]; i < sum.bounds[group + 1]; ++i) {
      const float* row = sum.rows[sum.members[i]];
      const float* later = sum.rows[sum.members[std::min(i + members_ahead, last)]];
      for (std::int64_t column = 0; column < width; column += granule) {
        __builtin_prefetch(later + column);
        add_vector(hn::LoadU(Floats(), row + column), out + column);
        add_vector(hn::LoadU(Floats(), row + column + lanes), out + column + lanes);
      }
    }
  }
}

void add(const float* from, float* to, std::int64_t count) {
  const std::int64_t whole = count / lanes * lanes;
  for (std::int64_t i = 0; i < whole; i += lanes) add_vector(hn::LoadU(Floats(), from + i), to + i);
  for (std::int64_t i = whole; i < count; ++i) to[i] += from[i];
}

}  // namespace

const recurrent::Loops* recurrent_row_loops() {
  static constexpr recurrent::Loops loops{granule, sum_groups, gather, add};
  return &loops;
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(recurrent_row_loops);

const recurrent::Loops& recurrent::row_loops() { return *HWY_DYNAMIC_DISPATCH(recurrent_row_loops)(); }

}  // namespace octavo::cpu
#endif
