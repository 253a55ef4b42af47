#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/numbers.h"
#include "engine/cpu/fused/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/fused/lane_memory.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers

#include "engine/cpu/fused/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<Lane>;
using Bytes = hn::Rebind<std::uint8_t, Words>;

constexpr std::int64_t vector_lanes() { return static_cast<std::int64_t>(hn::MaxLanes(Words())); }

template <DType dtype>
Lane load_one(const std::byte* from, std::int64_t index) {
  if constexpr (dtype == boolean) return 0 - static_cast<Lane>(from[index]);
  if constexpr (dtype == uint8) return static_cast<Lane>(from[index]);
  if constexpr (dtype == bfloat16) return Lane{reinterpret_cast<const std::uint16_t*>(from)[index]} << 16;
  if constexpr (dtype == float16)
    return std::bit_cast<Lane>(from_float16(reinterpret_cast<const std::uint16_t*>(from)[index]));
  return reinterpret_cast<const Lane*>(from)[index];
}

template <DType dtype>
void load(const std::byte* from, std::int64_t stride, Lane* to, std::int64_t count) {
  const std::int64_t step = vector_lanes();
  std::int64_t i = 0;
  if (stride == 0) {
    const auto repeated = hn::Set(Words(), load_one<dtype>(from, 0));
    for (; i < count; i += step) hn::StoreU(repeated, Words(), to + i);
  } else if (stride == 1 && dtype == uint32) {
    for (; i + step <= count; i += step) {
      hn::StoreU(hn::LoadU(Words(), reinterpret_cast<const Lane*>(from) + i), Words(), to + i);
    }
  } else if (stride == 1 && !is_floating(dtype)) {
    for (; i + step <= count; i += step) {
      const auto wide =
          hn::PromoteTo(Words(), hn::LoadU(Bytes(), reinterpret_cast<const std::uint8_t*>(from) + i));
      hn::StoreU(dtype == boolean ? hn::Sub(hn::Zero(Words()), wide) : wide, Words(), to + i);
    }
  }
  for (; i < count; ++i) to[i] = load_one<dtype>(from, i * stride);
}

void store_words(const Lane* from, std::byte* to, std::int64_t count) {
  std::memmove(to, from, count * sizeof(Lane));
}

template <Lane kept_bits>
void store_bytes(const Lane* from, std::byte* to, std::int64_t count) {
  std::int64_t i = 0;
  for (; i + vector_lanes() <= count; i += vector_lanes()) {
    const auto narrow = hn::U8FromU32(hn::And(hn::LoadU(Words(), from + i), hn::Set(Words(), kept_bits)));
    hn::StoreU(narrow, Bytes(), reinterpret_cast<std::uint8_t*>(to) + i);
  }
  for (; i < count; ++i) to[i] = static_cast<std::byte>(from[i] & kept_bits);
}

template <std::uint16_t (*rounded)(float)>
void store_halves(const Lane* from, std::byte* to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    reinterpret_cast<std::uint16_t*>(to)[i] = rounded(std::bit_cast<float>(from[i]));
  }
}

enum class Fold : std::uint8_t { sum, max, min };

template <Fold kind, class Vector>
HWY_INLINE Vector combine(Vector a, Vector b) {
  if constexpr (kind == Fold::sum) return hn::Add(a, b);
  const Vector extreme = hn::IfThenElse(kind == Fold::max ? hn::Gt(a, b) : hn::Lt(a, b), a, b);
  return hn::IfThenElse(hn::Eq(a, a), extreme, a);  // a NaN on either side wins
}

template <class T, Fold kind>
void fold(const Lane* lanes, Lane* total_lanes, std::int64_t stride, std::int64_t count) {
  const hn::ScalableTag<T> tag;
  const hn::CappedTag<T, 1> one;
  const T* from = reinterpret_cast<const T*>(lanes);
  T* totals = reinterpret_cast<T*>(total_lanes);
  const std::int64_t step = vector_lanes();
  std::int64_t i = 0;
  if (stride == 1) {
#pragma GCC unroll 4
    for (; i + step <= count; i += step) {
      hn::StoreU(combine<kind>(hn::LoadU(tag, totals + i), hn::LoadU(tag, from + i)), tag, totals + i);
    }
    for (; i < count; ++i)
      hn::StoreU(combine<kind>(hn::LoadU(one, totals + i), hn::LoadU(one, from + i)), one, totals + i);
    return;
  }
  auto total = hn::LoadU(one, totals);
  if (count >= step) {
    auto partial = hn::LoadU(tag, from);
    for (i = step; i + step <= count; i += step) partial = combine<kind>(partial, hn::LoadU(tag, from + i));
    if constexpr (kind == Fold::sum) partial = hn::SumOfLanes(tag, partial);
    HWY_ALIGN T spilled[HWY_MAX_BYTES / sizeof(T)];
    hn::Store(partial, tag, spilled);
    for (std::int64_t lane = 0; lane < (kind == Fold::sum ? 1 : step); ++lane)
      total = combine<kind>(total, hn::LoadU(one, spilled + lane));
  }
  for (; i < count; ++i) total = combine<kind>(total, hn::LoadU(one, from + i));
  hn::StoreU(total, one, totals);
}

template <class T>
FoldLoop fold_for(const ir::Op& reduction) {
  if (reduction == ir::reduce_sum_op) return fold<T, Fold::sum>;
  if (reduction == ir::reduce_max_op) return fold<T, Fold::max>;
  if (reduction == ir::reduce_min_op) return fold<T, Fold::min>;
  fail("the CPU engine has no loop for {}", reduction.name);
}

}  // namespace

std::int64_t count_lanes() { return vector_lanes(); }

void write_sequence(Lane first, Lane stride, Lane* to, std::int64_t count) {
  const auto step = hn::Set(Words(), stride * static_cast<Lane>(vector_lanes()));
  auto next = hn::Add(hn::Set(Words(), first), hn::Mul(hn::Iota(Words(), 0), hn::Set(Words(), stride)));
  for (std::int64_t i = 0; i < count; i += vector_lanes(), next = hn::Add(next, step))
    hn::StoreU(next, Words(), to + i);
}

LoadLoop choose_load_loop(DType dtype) {
  if (dtype == boolean) return load<boolean>;
  if (dtype == uint8) return load<uint8>;
  if (dtype == float16) return load<float16>;
  return dtype == bfloat16 ? load<bfloat16> : load<uint32>;
}

StoreLoop choose_store_loop(DType dtype) {
  if (dtype == boolean) return store_bytes<1>;
  if (dtype == uint8) return store_bytes<255>;
  if (dtype == float16) return store_halves<to_float16>;
  return dtype == bfloat16 ? store_halves<to_bfloat16> : store_words;
}

FoldLoop choose_fold_loop(const ir::Op& reduction, DType dtype) {
  return dtype == int32 ? fold_for<std::int32_t>(reduction) : fold_for<float>(reduction);
}

}  // namespace octavo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::cpu {

HWY_EXPORT(count_lanes);
HWY_EXPORT(write_sequence);
HWY_EXPORT(choose_load_loop);
HWY_EXPORT(choose_store_loop);
HWY_EXPORT(choose_fold_loop);

std::int64_t lanes_per_vector() { return HWY_DYNAMIC_DISPATCH(count_lanes)(); }
void fill_sequence(Lane first, Lane stride, Lane* to, std::int64_t count) {
  HWY_DYNAMIC_DISPATCH(write_sequence)(first, stride, to, count);
}
LoadLoop find_load_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(choose_load_loop)(dtype); }
StoreLoop find_store_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(choose_store_loop)(dtype); }
FoldLoop find_fold_loop(const ir::Op& reduction, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(choose_fold_loop)(reduction, dtype);
}

}  // namespace octavo::cpu
#endif
