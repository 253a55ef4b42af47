#include "engine/cpu/kernels/attention/columns.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels/attention/columns.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/kernels/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::attention::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

namespace {

HWY_INLINE hn::Mask<Floats> is_hidden(const std::uint8_t* allowed) {
  const hn::RebindToSigned<Floats> ints;
  const auto flags = hn::PromoteTo(ints, hn::LoadU(hn::Rebind<std::uint8_t, Floats>(), allowed));
  return hn::RebindMask(Floats(), hn::Eq(flags, hn::Zero(ints)));
}

}  // namespace

void softmax_down(const Columns& scores, const SoftmaxOptions& options) {
  const auto [data, rows, width, allowed] = scores;
  const std::int64_t end = rows * width;
  const float* const bias = options.bias;
  const FloatVector masked_score = splat(options.masked_score);
  const bool zeroes_masked = options.zeroes_masked && allowed != nullptr;
  for (std::int64_t column = 0; column < width; column += lanes) {
    for (std::int64_t i = column; bias != nullptr && i < end; i += width)
      hn::Store(hn::Add(hn::Load(Floats(), data + i), hn::Load(Floats(), bias + i)), Floats(), data + i);
    for (std::int64_t i = column; allowed != nullptr && i < end; i += width)
      hn::Store(hn::IfThenElse(is_hidden(allowed + i), masked_score, hn::Load(Floats(), data + i)), Floats(),
                data + i);
    // A NaN that the maximum misses still reaches the total.
    FloatVector highest = hn::Load(Floats(), data + column), total = splat(0);
    for (std::int64_t i = column; i < end; i += width)
      highest = hn::Max(highest, hn::Load(Floats(), data + i));
    for (std::int64_t i = column; i < end; i += width) {
      const FloatVector power = vector_exp(hn::Sub(hn::Load(Floats(), data + i), highest));
      hn::Store(power, Floats(), data + i);
      total = hn::Add(total, power);
    }
    const FloatVector share = hn::Div(splat(1), total);
    for (std::int64_t i = column; i < end; i += width) {
      const FloatVector weight = hn::Mul(hn::Load(Floats(), data + i), share);
      hn::Store(zeroes_masked ? hn::IfThenZeroElse(is_hidden(allowed + i), weight) : weight, Floats(),
                data + i);
    }
  }
}

void pull_back_down(const Columns& cotangents, const float* weights) {
  const auto [data, rows, width, allowed] = cotangents;
  const std::int64_t end = rows * width;
  for (std::int64_t column = 0; column < width; column += lanes) {
    FloatVector mean = splat(0);
    for (std::int64_t i = column; i < end; i += width)
      mean = hn::MulAdd(hn::Load(Floats(), data + i), hn::Load(Floats(), weights + i), mean);
    for (std::int64_t i = column; i < end; i += width) {
      const FloatVector slope =
          hn::Mul(hn::Load(Floats(), weights + i), hn::Sub(hn::Load(Floats(), data + i), mean));
      hn::Store(allowed == nullptr ? slope : hn::IfThenZeroElse(is_hidden(allowed + i), slope), Floats(),
                data + i);
    }
  }
}

}  // namespace octavo::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::attention {

HWY_EXPORT(softmax_down);
HWY_EXPORT(pull_back_down);

void softmax_columns(const Columns& scores, const SoftmaxOptions& options) {
  HWY_DYNAMIC_DISPATCH(softmax_down)(scores, options);
}
void pull_back_softmax(const Columns& cotangents, const float* weights) {
  HWY_DYNAMIC_DISPATCH(pull_back_down)(cotangents, weights);
}

}  // namespace octavo::cpu::attention
#endif
