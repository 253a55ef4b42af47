// Loops along a row of any length, with nothing read or written past its end. Highway includes this file once
// per instruction set.

#if defined(OCTAVO_CPU_ROW_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCTAVO_CPU_ROW_VECTORS_INL_H
#undef OCTAVO_CPU_ROW_VECTORS_INL_H
#else
#define OCTAVO_CPU_ROW_VECTORS_INL_H
#endif

#include <algorithm>
#include <cstdint>

#include "engine/cpu/fused/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {

struct WholeVector {
  HWY_INLINE FloatVector load(const float* row) const { return hn::LoadU(Floats(), row + first); }
  HWY_INLINE void store(FloatVector x, float* row) const { hn::StoreU(x, Floats(), row + first); }
  /// Puts `neutral` in the lanes past the row's end.
  HWY_INLINE static FloatVector within(FloatVector x, float /*neutral*/ = 0) { return x; }

  std::int64_t first;
};

/// Past the row's end it loads zeros.
struct LastVector {
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_INLINE FloatVector load(const float* row) const {
    float copy[hn::MaxLanes(Floats())] = {};
    std::copy_n(row + first, count, copy);
    return hn::LoadU(Floats(), copy);
  }
  HWY_INLINE void store(FloatVector x, float* row) const {
    float copy[hn::MaxLanes(Floats())];
    hn::StoreU(x, Floats(), copy);
    std::copy_n(copy, count, row + first);
  }
#else
  HWY_INLINE FloatVector load(const float* row) const {
    return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), row + first);
  }
  HWY_INLINE void store(FloatVector x, float* row) const {
    hn::BlendedStore(x, hn::FirstN(Floats(), count), Floats(), row + first);
  }
#endif
  HWY_INLINE FloatVector within(FloatVector x, float neutral = 0) const {
    return hn::IfThenElse(hn::FirstN(Floats(), count), x, splat(neutral));
  }

  std::int64_t first, count;
};

/// Calls `visit` with each `WholeVector` of a row, and with its `LastVector` if some floats remain.
template <class Visit>
HWY_INLINE void along_row(std::int64_t width, const Visit& visit) {
  constexpr std::int64_t step = hn::MaxLanes(Floats());
  std::int64_t first = 0;
  for (; first + step <= width; first += step) visit(WholeVector{first});
  if (first < width) visit(LastVector{first, width - first});
}

HWY_INLINE float sum_of_lanes(FloatVector x) { return hn::GetLane(hn::SumOfLanes(Floats(), x)); }

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
