// Float functions that are correct for every input, infinities and NaN included. Highway includes this
// file once per instruction set.

#if defined(OCTAVO_CPU_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCTAVO_CPU_MATH_INL_H
#undef OCTAVO_CPU_MATH_INL_H
#else
#define OCTAVO_CPU_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <limits>

#include "engine/cpu/fused/decay.h"
#include "engine/cpu/fused/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using FloatVector = hn::Vec<Floats>;

HWY_INLINE FloatVector splat(float value) { return hn::Set(Floats(), value); }

/// `result`, except that a NaN in `x` stays one.
HWY_INLINE FloatVector keep_nan(FloatVector x, FloatVector result) {
  return hn::IfThenElse(hn::Eq(x, x), result, x);
}

HWY_INLINE FloatVector vector_max(FloatVector a, FloatVector b) {
  return keep_nan(b, hn::IfThenElse(hn::Gt(b, a), b, a));
}
HWY_INLINE FloatVector vector_min(FloatVector a, FloatVector b) {
  return keep_nan(b, hn::IfThenElse(hn::Lt(b, a), b, a));
}

/// A NaN stays one.
template <class Vector>
HWY_INLINE Vector vector_relu(Vector x, Vector ceiling) {
  const Vector positive = hn::IfThenZeroElse(hn::Le(x, hn::Zero(hn::DFromV<Vector>())), x);
  return hn::IfThenElse(hn::Gt(positive, ceiling), ceiling, positive);
}

/// What `hash_op` computes.
template <class Vector>
HWY_INLINE Vector vector_hash(Vector x, Vector key) {
  const hn::DFromV<Vector> words;
  x = hn::Xor(x, key);
#pragma GCC unroll 3
  for (const auto& [shift, factor] : hash_rounds) {
    x = hn::Xor(x, hn::ShiftRightSame(x, shift));
    if (factor != 1) x = hn::Mul(x, hn::Set(words, factor));
  }
  return x;
}

/// From a float that has the biased exponent in its low bits.
HWY_INLINE FloatVector power_of_two(FloatVector exponent) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), exponent)));
}

/// Splits e^x into `scale * (1 + fraction)`, for x clamped to [-88, 88.3]. The scale is a power of two,
/// or zero at the low end.
HWY_INLINE void split_exp(FloatVector x, FloatVector& scale, FloatVector& fraction) {
  x = hn::Min(hn::Max(x, splat(-88.0F)), splat(88.3F));
  // Adding this rounds to an integer and leaves it, as a biased exponent, in the low bits.
  const FloatVector rounder = splat(0x1.8p23F + 127);
  const FloatVector rounded = hn::MulAdd(x, splat(1.44269504F), rounder), n = hn::Sub(rounded, rounder);
  // ln 2 in two parts, the first with few enough bits that its product is exact.
  const FloatVector r = hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  FloatVector series = hn::MulAdd(r, splat(1.0F / 5040), splat(1.0F / 720));
  for (const float coefficient : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F})
    series = hn::MulAdd(series, r, splat(coefficient));
  fraction = hn::MulAdd(series, hn::Mul(r, r), r);
  scale = power_of_two(rounded);
}

/// Past the clamp the result is within a factor 1.5 of overflow; it is given as infinity.
HWY_INLINE FloatVector with_overflow(FloatVector x, FloatVector result) {
  return hn::IfThenElse(hn::Le(x, splat(88.3F)), result,
                        hn::Mul(x, splat(std::numeric_limits<float>::infinity())));
}

HWY_INLINE FloatVector vector_exp(FloatVector x) {
  FloatVector scale, fraction;
  split_exp(x, scale, fraction);
  return with_overflow(x, hn::MulAdd(scale, fraction, scale));
}

HWY_INLINE FloatVector vector_expm1(FloatVector x) {
  FloatVector scale, fraction;
  split_exp(x, scale, fraction);
  return with_overflow(x, hn::MulAdd(scale, fraction, hn::Sub(scale, splat(1))));
}

/// Splits e^-x into `scale * result`, for an x from `decay::lowest` to `decay::highest`.
HWY_INLINE FloatVector split_decay(FloatVector x, FloatVector& scale) {
  using namespace decay;
  const FloatVector rounded = hn::NegMulAdd(x, splat(log2_e), splat(rounder));
  const FloatVector rest = hn::MulAdd(hn::Sub(rounded, splat(rounder)), splat(ln_2), x);
  FloatVector sum = splat(series[0]);
  for (std::size_t i = 1; i < series.size(); ++i) sum = hn::MulAdd(sum, rest, splat(series[i]));
  scale = power_of_two(rounded);
  return sum;
}

/// e^(x - top) for an x that is at most `top`, as in a softmax. It is quicker than `vector_exp`.
HWY_INLINE FloatVector vector_exp_below(FloatVector x, FloatVector top) {
  const FloatVector distance = hn::Sub(top, x), limit = splat(decay::highest);
  FloatVector scale;
  const FloatVector unscaled = split_decay(hn::IfThenElse(hn::Gt(distance, limit), limit, distance), scale);
  return hn::Mul(unscaled, scale);
}

HWY_INLINE FloatVector vector_sigmoid(FloatVector x) {
  FloatVector scale;
  const FloatVector unscaled =
      split_decay(hn::Min(hn::Max(x, splat(decay::lowest)), splat(decay::highest)), scale);
  return keep_nan(x, hn::Div(splat(1), hn::MulAdd(unscaled, scale, splat(1))));
}

HWY_INLINE FloatVector vector_tanh(FloatVector x) {
  const FloatVector e = vector_expm1(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySign(hn::Div(e, hn::Add(e, splat(2))), x);
}

/// A minimax ratio of polynomials, within 4e-7 of the result, up to where that rounds to 1.
HWY_INLINE FloatVector vector_erf(FloatVector x) {
  const FloatVector square = hn::Mul(x, x), one = splat(1);
  FloatVector above = splat(2.05008746e-06F), below = splat(3.80917409e-05F);
  for (const float coefficient :
       {2.84883223e-04F, 3.76563054e-03F, 5.27487658e-02F, 1.90406755e-01F, 1.12837911F})
    above = hn::MulAdd(above, square, splat(coefficient));
  for (const float coefficient : {1.16253912e-03F, 1.49692437e-02F, 1.14109233e-01F, 5.02076328e-01F, 1.0F})
    below = hn::MulAdd(below, square, splat(coefficient));
  const FloatVector size = hn::Div(hn::Mul(above, hn::Abs(x)), below);
  const auto is_one = hn::Or(hn::Gt(hn::Abs(x), splat(3.92F)), hn::Gt(size, one));
  return hn::CopySign(hn::IfThenElse(is_one, one, size), x);
}

/// Highway's logarithms are defined for positive finite arguments only; `x` is the argument.
HWY_INLINE FloatVector with_log_limits(FloatVector x, FloatVector result) {
  const FloatVector infinity = splat(std::numeric_limits<float>::infinity());
  result = hn::IfThenElse(hn::Eq(x, infinity), infinity, result);
  result = hn::IfThenElse(hn::Eq(x, splat(0)), hn::Neg(infinity), result);
  return hn::IfThenElse(hn::Ge(x, splat(0)), result, splat(std::numeric_limits<float>::quiet_NaN()));
}

HWY_INLINE FloatVector vector_log(FloatVector x) { return with_log_limits(x, hn::Log(Floats(), x)); }
HWY_INLINE FloatVector vector_log1p(FloatVector x) {
  return with_log_limits(hn::Add(x, splat(1)), hn::Log1p(Floats(), x));
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
