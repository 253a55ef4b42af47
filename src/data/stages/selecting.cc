// Stages that let only some elements through.

#include <algorithm>
#include <limits>

#include "base/notice.h"
#include "base/numbers.h"
#include "data/stages/transformation.h"

namespace octavo {

using namespace detail;

namespace {

/// At most `count` elements: those at `first`, `first + stride` and so on. A bad record holds its place, so
/// that shards stay apart, and only the one that it falls to reports it.
class Strided final : public ElementStream {
 public:
  Strided(Stream input, std::int64_t first, std::int64_t stride, std::int64_t count, bool is_counted)
      : input_(std::move(input)), gap_(first), stride_(stride), left_(count), is_counted_(is_counted) {}

  std::optional<Element> next() override {
    if (left_ == 0 || !cross_gap()) return std::nullopt;
    gap_ = stride_ - 1;
    --left_;
    return input_->next();
  }

  std::int64_t skip(std::int64_t count) override {
    if (stride_ > 1 || !is_counted_) return ElementStream::skip(count);
    const std::int64_t skipped = cross_gap() ? input_->skip(std::min(count, left_)) : 0;
    left_ -= skipped;
    return skipped;
  }

 private:
  bool cross_gap() {
    if (is_counted_ && gap_ > 0) input_->skip(std::exchange(gap_, 0));
    for (; gap_ > 0; --gap_) {
      try {
        if (input_->skip(1) == 0) return false;
      } catch (const BadRecord&) {
        continue;
      }
    }
    return true;
  }

  Stream input_;
  std::int64_t gap_, stride_, left_;
  bool is_counted_;  // an input that knows its length has no bad records to skip
};

constexpr std::int64_t all_of_them = std::numeric_limits<std::int64_t>::max();

Dataset strided(const Dataset& input, std::int64_t first, std::int64_t stride, std::int64_t most) {
  const std::int64_t all = input.cardinality();
  std::int64_t count =
      all < 0 ? all : std::min(most, divide_up(std::max<std::int64_t>(all - first, 0), stride));
  if (all == Dataset::infinite && most != all_of_them) count = most;
  return transformed(input, count, [=](Stream stream, std::uint64_t) {
    return std::make_unique<Strided>(std::move(stream), first, stride, most, all >= 0);
  });
}

}  // namespace

Dataset Dataset::take(std::int64_t count) const {
  require_at_least(0, count, "the count to take");
  return strided(*this, 0, 1, count);
}

Dataset Dataset::skip(std::int64_t count) const {
  require_at_least(0, count, "the count to skip");
  return strided(*this, count, 1, all_of_them);
}

Dataset Dataset::shard(std::int64_t num_shards, std::int64_t index) const {
  if (index < 0 || index >= num_shards) refuse("there is no shard {} among {}", index, num_shards);
  return strided(*this, index, num_shards, all_of_them);
}

Dataset Dataset::filter_lists(std::function<bool(const Tensors&)> keeps) const {
  return transformed_at_random(*this, unknown, [keeps = std::move(keeps)](Stream input, HostRandom keys) {
    return make_stream([&keeps, input = std::move(input), keys]() mutable {
      std::optional<Element> element = input->next();
      while (element && !call_on(*element, keys.bits(), keeps)) element = input->next();
      return element;
    });
  });
}

Dataset Dataset::ignore_errors(const SkipCounter& skipped) const {
  return transformed(
      *this, cardinality() == infinite ? infinite : unknown, [skipped](Stream input, std::uint64_t) {
        return make_stream([skipped, input = std::move(input), in_pass = std::int64_t{0}]() mutable {
          constexpr std::int64_t most_named = 5;
          while (true) {
            try {
              std::optional<Element> element = input->next();
              if (!element && in_pass > 0) notice(fmt::format("skipped {} bad record(s) in a pass", in_pass));
              return element;
            } catch (const BadRecord& error) {
              skipped.add();
              if (++in_pass <= most_named) notice(fmt::format("skipping {}", error.what()));
            }
          }
        });
      });
}

}  // namespace octavo
