#include "data/tfrecord/varints.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/tfrecord/varints.cc"
#include <hwy/foreach_target.h>  // must precede the other Highway headers
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace octavo::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

std::int64_t count_ends(std::string_view run) {
  const hn::ScalableTag<std::uint8_t> tag;
  std::size_t count = 0;
  for (; run.size() >= hn::Lanes(tag); run.remove_prefix(hn::Lanes(tag))) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(run.data()));
    count += hn::Lanes(tag) - hn::CountTrue(tag, hn::TestBit(bytes, hn::Set(tag, 0x80)));
  }
  for (const char byte : run) count += (byte & 0x80) == 0;
  return static_cast<std::int64_t>(count);
}

/// Every byte is decoded as if a varint began there, and the results are kept where one does.
std::size_t take_short(std::string_view& run, std::span<std::int32_t> to) {
  const hn::ScalableTag<std::int32_t> tag;
  const hn::Rebind<std::uint8_t, decltype(tag)> byte_tag;
  const auto more = hn::Set(tag, 0x80);
  const std::size_t lanes = hn::Lanes(tag), size = run.size();
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(run.data());
  std::size_t at = 0, count = 0;
  for (; at + lanes < size && count + lanes <= to.size(); at += lanes) {
    const auto before = hn::PromoteTo(tag, hn::LoadU(byte_tag, bytes + at - 1));
    const auto first = hn::PromoteTo(tag, hn::LoadU(byte_tag, bytes + at));
    const auto second = hn::PromoteTo(tag, hn::LoadU(byte_tag, bytes + at + 1));
    if (!hn::AllFalse(tag, hn::TestBit(hn::And(first, second), more))) break;
    const auto high = hn::IfThenElseZero(hn::TestBit(first, more), hn::ShiftLeft<7>(second));
    const auto values = hn::Or(hn::AndNot(more, first), high);
    count += hn::CompressStore(values, hn::Not(hn::TestBit(before, more)), tag, to.data() + count);
  }
  run.remove_prefix(at + (*(bytes + at - 1) >> 7));
  return count;
}

}  // namespace octavo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo {

HWY_EXPORT(count_ends);
HWY_EXPORT(take_short);

std::int64_t count_varint_ends(std::string_view run) { return HWY_DYNAMIC_DISPATCH(count_ends)(run); }
std::size_t take_short_varints(std::string_view& run, std::span<std::int32_t> to) {
  return HWY_DYNAMIC_DISPATCH(take_short)(run, to);
}

}  // namespace octavo
#endif
