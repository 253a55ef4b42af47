#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/fail.h"
#include "engine/cpu/fused/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/fused/lane_arithmetic.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/fused/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<Lane>;

/// The loop for `Op`, a lambda on one to three vectors of `T`.
template <class T, class Op>
void vector_loop(const Lane* a, const Lane* b, const Lane* c, Lane* out, std::int64_t count) {
  const hn::ScalableTag<T> tag;
  using V = hn::Vec<decltype(tag)>;
  constexpr auto step = static_cast<std::int64_t>(hn::MaxLanes(tag));
  constexpr std::int64_t vectors_together = 4;
  static_assert(lane_multiple % (vectors_together * step) == 0);
  for (std::int64_t first = 0; first < count; first += vectors_together * step) {
    V results[vectors_together];
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < vectors_together; ++i) {
      const auto load = [&](const Lane* from) HWY_ATTR {
        return hn::BitCast(tag, hn::LoadU(Words(), from + first + i * step));
      };
      if constexpr (std::is_invocable_v<Op, V>) {
        results[i] = hn::BitCast(tag, Op{}(load(a)));
      } else if constexpr (std::is_invocable_v<Op, V, V>) {
        results[i] = Op{}(load(a), load(b));
      } else {
        results[i] = Op{}(load(a), load(b), load(c));
      }
    }
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < vectors_together; ++i)
      hn::StoreU(hn::BitCast(Words(), results[i]), Words(), out + first + i * step);
  }
}

template <class T, class Op>
LaneLoop vectors(Op) {
  return vector_loop<T, Op>;
}

/// For the few ops that are rare in training steps and have no vector instruction.
template <class T, class Op>
LaneLoop scalars(Op) {
  return [](const Lane* a, const Lane* b, const Lane*, Lane* out, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      out[i] = std::bit_cast<Lane>(Op{}(std::bit_cast<T>(a[i]), std::bit_cast<T>(b[i])));
    }
  };
}

template <class T>
LaneLoop number_loop(const ir::Op& op) {
  using Tag = hn::ScalableTag<T>;
  using V = hn::Vec<Tag>;
  if (op == ir::add_op) return vectors<T>([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
  if (op == ir::subtract_op) return vectors<T>([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
  if (op == ir::multiply_op) return vectors<T>([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
  if (op == ir::equal_op)
    return vectors<T>([](V a, V b) HWY_ATTR { return hn::VecFromMask(Tag(), hn::Eq(a, b)); });
  if (op == ir::less_op)
    return vectors<T>([](V a, V b) HWY_ATTR { return hn::VecFromMask(Tag(), hn::Lt(a, b)); });
  return nullptr;
}

LaneLoop float_loop(const ir::Op& op) {
  using V = FloatVector;
  if (op == ir::negate_op) return vectors<float>([](V x) HWY_ATTR { return hn::Neg(x); });
  if (op == ir::abs_op) return vectors<float>([](V x) HWY_ATTR { return hn::Abs(x); });
  if (op == ir::floor_op) return vectors<float>([](V x) HWY_ATTR { return hn::Floor(x); });
  if (op == ir::exp_op) return vectors<float>([](V x) HWY_ATTR { return vector_exp(x); });
  if (op == ir::expm1_op) return vectors<float>([](V x) HWY_ATTR { return vector_expm1(x); });
  if (op == ir::log_op) return vectors<float>([](V x) HWY_ATTR { return vector_log(x); });
  if (op == ir::log1p_op) return vectors<float>([](V x) HWY_ATTR { return vector_log1p(x); });
  if (op == ir::sqrt_op) return vectors<float>([](V x) HWY_ATTR { return hn::Sqrt(x); });
  if (op == ir::rsqrt_op) return vectors<float>([](V x) HWY_ATTR { return hn::Div(splat(1), hn::Sqrt(x)); });
  if (op == ir::tanh_op) return vectors<float>([](V x) HWY_ATTR { return vector_tanh(x); });
  if (op == ir::sigmoid_op) return vectors<float>([](V x) HWY_ATTR { return vector_sigmoid(x); });
  if (op == ir::divide_op) return vectors<float>([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
  if (op == ir::maximum_op) return vectors<float>([](V a, V b) HWY_ATTR { return vector_max(a, b); });
  if (op == ir::minimum_op) return vectors<float>([](V a, V b) HWY_ATTR { return vector_min(a, b); });
  if (op == ir::less_equal_op)
    return vectors<float>([](V a, V b) HWY_ATTR { return hn::VecFromMask(Floats(), hn::Le(a, b)); });
  if (op == ir::sin_op) return scalars<float>([](float x, float) { return std::sin(x); });
  if (op == ir::cos_op) return scalars<float>([](float x, float) { return std::cos(x); });
  if (op == ir::erf_op) return vectors<float>([](V x) HWY_ATTR { return vector_erf(x); });
  if (op == ir::power_op) return scalars<float>([](float a, float b) { return std::pow(a, b); });
  return number_loop<float>(op);
}

/// Division by zero gives all ones and a remainder of the dividend, as in XLA.
template <class T>
LaneLoop integer_loop(const ir::Op& op) {
  using Tag = hn::ScalableTag<T>;
  using V = hn::Vec<Tag>;
  if (op == ir::negate_op) return vectors<T>([](V x) HWY_ATTR { return hn::Sub(hn::Zero(Tag()), x); });
  if (op == ir::abs_op)
    return vectors<T>([](V x) HWY_ATTR {
      return hn::IfThenElse(hn::Lt(x, hn::Zero(Tag())), hn::Sub(hn::Zero(Tag()), x), x);
    });
  if (op == ir::maximum_op) return vectors<T>([](V a, V b) HWY_ATTR { return hn::Max(a, b); });
  if (op == ir::minimum_op) return vectors<T>([](V a, V b) HWY_ATTR { return hn::Min(a, b); });
  if (op == ir::less_equal_op)
    return vectors<T>([](V a, V b) HWY_ATTR { return hn::VecFromMask(Tag(), hn::Not(hn::Lt(b, a))); });
  if (op == ir::divide_op)
    return scalars<T>([](T a, T b) { return static_cast<T>(b == 0 ? -1 : std::int64_t{a} / b); });
  if (op == ir::remainder_op)
    return scalars<T>([](T a, T b) { return static_cast<T>(b == 0 ? a : std::int64_t{a} % b); });
  return number_loop<T>(op);
}

LaneLoop bit_loop(const ir::Op& op) {
  using V = hn::Vec<Words>;
  if (op == ir::and_op) return vectors<Lane>([](V a, V b) HWY_ATTR { return hn::And(a, b); });
  if (op == ir::or_op) return vectors<Lane>([](V a, V b) HWY_ATTR { return hn::Or(a, b); });
  if (op == ir::xor_op) return vectors<Lane>([](V a, V b) HWY_ATTR { return hn::Xor(a, b); });
  if (op == ir::not_op) return vectors<Lane>([](V x) HWY_ATTR { return hn::Not(x); });
  if (op == ir::select_op)
    return vectors<Lane>([](V mask, V a, V b) HWY_ATTR { return hn::IfVecThenElse(mask, a, b); });
  if (op == ir::hash_op) return vectors<Lane>([](V x, V key) HWY_ATTR { return vector_hash(x, key); });
  if (op == ir::shift_right_op) {
    return vectors<Lane>([](V a, V b) HWY_ATTR {
      return hn::IfThenElseZero(hn::Lt(b, hn::Set(Words(), 32)),
                                hn::Shr(a, hn::And(b, hn::Set(Words(), 31))));
    });
  }
  return nullptr;
}

/// Saturates, and gives zero for NaN.
template <class T>
LaneLoop truncation_loop() {
  return scalars<float>([](float x, float) {
    const double clamped =
        std::clamp<double>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    return static_cast<Lane>(std::isnan(x) ? 0 : static_cast<std::int64_t>(clamped));
  });
}

LaneLoop conversion_loop(DType from, DType to) {
  using V = hn::Vec<Words>;
  using Ints = hn::ScalableTag<std::int32_t>;
  if (from == boolean && is_floating(to))
    return vectors<float>([](FloatVector x) HWY_ATTR { return hn::And(x, splat(1)); });
  if (from == boolean) return vectors<Lane>([](V x) HWY_ATTR { return hn::ShiftRight<31>(x); });
  if (is_floating(from) && to == boolean) {
    return vectors<float>([](FloatVector x)
                              HWY_ATTR { return hn::VecFromMask(Floats(), hn::Not(hn::Eq(x, splat(0)))); });
  }
  if (is_floating(from) && to == uint8) return truncation_loop<std::uint8_t>();
  if (is_floating(from) && to == int32) return truncation_loop<std::int32_t>();
  if (is_floating(from) && to == uint32) return truncation_loop<std::uint32_t>();
  if (to == boolean)
    return vectors<Lane>([](V x) HWY_ATTR { return hn::VecFromMask(Words(), hn::Ne(x, hn::Zero(Words()))); });
  if (to == uint8) return vectors<Lane>([](V x) HWY_ATTR { return hn::And(x, hn::Set(Words(), 255)); });
  if (is_floating(from) == is_floating(to)) return vectors<Lane>([](V x) HWY_ATTR { return x; });
  if (from == uint32) {
    return vectors<Lane>([](V x) HWY_ATTR {
      const auto half = [](V bits) HWY_ATTR { return hn::ConvertTo(Floats(), hn::BitCast(Ints(), bits)); };
      return hn::MulAdd(half(hn::ShiftRight<16>(x)), splat(0x1p16F),
                        half(hn::And(x, hn::Set(Words(), 0xffffU))));
    });
  }
  return vectors<std::int32_t>([](hn::Vec<Ints> x) HWY_ATTR { return hn::ConvertTo(Floats(), x); });
}

}  // namespace

LaneLoop choose_lane_loop(const ir::Op& op, DType operand, DType result) {
  if (op == ir::convert_op) return conversion_loop(operand, result);
  if (const LaneLoop loop = bit_loop(op)) return loop;
  if (is_floating(operand)) return float_loop(op);
  return operand == uint32 ? integer_loop<std::uint32_t>(op) : integer_loop<std::int32_t>(op);
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(choose_lane_loop);

LaneLoop find_lane_loop(const ir::Op& op, DType operand, DType result) {
  const LaneLoop loop = HWY_DYNAMIC_DISPATCH(choose_lane_loop)(op, operand, result);
  if (loop == nullptr) fail("the CPU engine has no loop for {} of {}", op.name, to_string(operand));
  return loop;
}

}  // namespace octavo::cpu
#endif
