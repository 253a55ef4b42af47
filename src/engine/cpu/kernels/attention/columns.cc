#include "engine/cpu/kernels/attention/columns.h"

#include "ir/random_bits.h"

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

bool softmax_down(const Columns& scores, const SoftmaxOptions& options) {
  const auto [data, rows, width, allowed, allowed_stride] = scores;
  const std::int64_t end = rows * width;
  const float* const bias = options.bias;
  const FloatVector masked_score = splat(options.masked_score);
  const bool zeroes_masked = options.zeroes_masked && allowed != nullptr;
  const FloatVector skipped = splat(static_cast<float>(options.skipped));
  bool ignores_skipped = true;
  for (std::int64_t column = 0; column < width; column += lanes) {
    // A NaN that the maximum misses still reaches the total.
    FloatVector highest = options.skipped > 0 ? masked_score : splat(-std::numeric_limits<float>::infinity());
    for (std::int64_t i = column, flag = column; i < end; i += width, flag += allowed_stride) {
      FloatVector score = hn::Load(Floats(), data + i);
      if (bias != nullptr) score = hn::Add(score, hn::Load(Floats(), bias + i));
      if (allowed != nullptr) score = hn::IfThenElse(is_hidden(allowed + flag), masked_score, score);
      hn::Store(score, Floats(), data + i);
      highest = hn::Max(highest, score);
    }
    FloatVector total = splat(0);
    if (options.skipped > 0) {
      total = hn::Mul(skipped, vector_exp_below(masked_score, highest));
      ignores_skipped &= zeroes_masked || hn::AllTrue(Floats(), hn::Eq(total, splat(0)));
    }
    for (std::int64_t i = column; i < end; i += width) {
      const FloatVector power = vector_exp_below(hn::Load(Floats(), data + i), highest);
      hn::Store(power, Floats(), data + i);
      total = hn::Add(total, power);
    }
    const FloatVector share = hn::Div(splat(1), total);
    for (std::int64_t i = column, flag = column; i < end; i += width, flag += allowed_stride) {
      const FloatVector weight = hn::Mul(hn::Load(Floats(), data + i), share);
      hn::Store(zeroes_masked ? hn::IfThenZeroElse(is_hidden(allowed + flag), weight) : weight, Floats(),
                data + i);
    }
  }
  return ignores_skipped;
}

void drop_down(const Columns& weights, const Dropout& dropout, float* kept) {
  const auto [data, rows, width, allowed, allowed_stride] = weights;
  const hn::RebindToUnsigned<Floats> words;
  const auto first_key = hn::Set(words, dropout.first_key), second_key = hn::Set(words, dropout.second_key);
  const auto bound = hn::Set(words, dropout.dropped_below);
  const FloatVector scale = splat(dropout.kept_scale);
  for (std::int64_t column = 0; column < width; column += lanes) {
    auto position = hn::Add(hn::Mul(hn::Iota(words, column), hn::Set(words, dropout.column_step)),
                            hn::Set(words, dropout.first));
    for (std::int64_t i = column; i < rows * width; i += width) {
      const auto bits = hn::ShiftRight<32 - ir::random_bit_count>(
          vector_hash(vector_hash(position, first_key), second_key));
      const auto is_dropped = hn::RebindMask(Floats(), hn::Lt(bits, bound));
      hn::Store(hn::IfThenZeroElse(is_dropped, hn::Mul(hn::Load(Floats(), data + i), scale)), Floats(),
                kept + i);
      position = hn::Add(position, hn::Set(words, 1));
    }
  }
}

void pull_back_down(const Columns& cotangents, const float* weights, const float* kept) {
  const auto [data, rows, width, allowed, allowed_stride] = cotangents;
  const std::int64_t end = rows * width;
  for (std::int64_t column = 0; column < width; column += lanes) {
    FloatVector mean = splat(0);
    for (std::int64_t i = column; i < end; i += width)
      mean = hn::MulAdd(hn::Load(Floats(), data + i), hn::Load(Floats(), kept + i), mean);
    for (std::int64_t i = column, flag = column; i < end; i += width, flag += allowed_stride) {
      const FloatVector direct = hn::Mul(hn::Load(Floats(), kept + i), hn::Load(Floats(), data + i));
      const FloatVector slope = hn::NegMulAdd(hn::Load(Floats(), weights + i), mean, direct);
      hn::Store(allowed == nullptr ? slope : hn::IfThenZeroElse(is_hidden(allowed + flag), slope), Floats(),
                data + i);
    }
  }
}

}  // namespace octavo::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu::attention {

HWY_EXPORT(softmax_down);
HWY_EXPORT(drop_down);
HWY_EXPORT(pull_back_down);

bool softmax_columns(const Columns& scores, const SoftmaxOptions& options) {
  return HWY_DYNAMIC_DISPATCH(softmax_down)(scores, options);
}
void drop_weights(const Columns& weights, const Dropout& dropout, float* kept) {
  HWY_DYNAMIC_DISPATCH(drop_down)(weights, dropout, kept);
}
void pull_back_softmax(const Columns& cotangents, const float* weights, const float* kept) {
  HWY_DYNAMIC_DISPATCH(pull_back_down)(cotangents, weights, kept);
}

}  // namespace octavo::cpu::attention
#endif
