#include "engine/cpu/kernels/crossentropy/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/crossentropy/rows.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/row_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::crossentropy::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

namespace {

constexpr float lowest = std::numeric_limits<float>::lowest();

/// Only a vector that holds the highest logit, or a NaN, is searched.
HWY_INLINE std::int64_t first_largest(const float* logits, std::int64_t width, float highest) {
  std::int64_t best = 0;
  along_row(width, [&](auto at) HWY_ATTR {
    if (highest > lowest && hn::AllTrue(Floats(), hn::Lt(at.load(logits), splat(highest)))) return;
    const std::int64_t end = std::min<std::int64_t>(width, at.first + hn::MaxLanes(Floats()));
    for (std::int64_t i = at.first; i < end; ++i) best = beats(logits[i], logits[best]) ? i : best;
  });
  return best;
}

}  // namespace

Stretch exponentiate_row(const float* logits, std::int64_t width, bool finds_best, float* powers) {
  // The shift stays finite where a mask has hidden the whole stretch. A NaN that it misses reaches the total.
  FloatVector highest = splat(lowest), total = splat(0);
  along_row(width, [&](auto at) HWY_ATTR { highest = hn::Max(highest, at.within(at.load(logits), lowest)); });
  highest = hn::MaxOfLanes(Floats(), highest);
  const std::int64_t best = finds_best ? first_largest(logits, width, hn::GetLane(highest)) : 0;
  const float largest = logits[best];
  along_row(width, [&](auto at) HWY_ATTR {
    const FloatVector power = vector_exp_below(at.load(logits), highest);
    at.store(power, powers);
    total = hn::Add(total, at.within(power));
  });
  return {hn::GetLane(highest), sum_of_lanes(total), largest, static_cast<std::int32_t>(best)};
}

void scale_row(float* powers, std::int64_t width, float factor, float* sums) {
  along_row(width, [&](auto at) HWY_ATTR {
    const FloatVector scaled = hn::Mul(at.load(powers), splat(factor));
    at.store(scaled, powers);
    if (sums != nullptr) at.store(hn::Add(at.load(sums), scaled), sums);
  });
}

}  // namespace octavo::cpu::crossentropy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::crossentropy {

HWY_EXPORT(exponentiate_row);
HWY_EXPORT(scale_row);

Stretch exponentiate(const float* logits, std::int64_t width, bool finds_best, float* powers) {
  return HWY_DYNAMIC_DISPATCH(exponentiate_row)(logits, width, finds_best, powers);
}
void scale_powers(float* powers, std::int64_t width, float factor, float* sums) {
  HWY_DYNAMIC_DISPATCH(scale_row)(powers, width, factor, sums);
}

}  // namespace octavo::cpu::crossentropy
#endif
