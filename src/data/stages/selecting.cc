// Stages that let only some elements through.

#include <algorithm>

#include "base/notice.h"
#include "base/numbers.h"
#include "data/stages/transformation.h"

namespace octavo {

using namespace detail;

namespace {

/// The elements at `first`, `first + stride` and so on. A bad record holds its place, so that shards stay
/// apart, and only the one that it falls to reports it.
Dataset strided(const Dataset& input, std::int64_t first, std::int64_t stride) {
  const std::int64_t all = input.cardinality();
  const std::int64_t count = all < 0 ? all : divide_up(std::max<std::int64_t>(all - first, 0), stride);
  return transformed(input, count, [=](Stream stream, std::uint64_t) {
    return make_stream([=, stream = std::move(stream), gap = first]() mutable -> std::optional<Element> {
      for (; gap > 0; --gap) {
        try {
          if (stream->skip(1) == 0) return std::nullopt;
        } catch (const BadRecord&) {
          continue;
        }
      }
      gap = stride - 1;
      return stream->next();
    });
  });
}

}  // namespace

Dataset Dataset::take(std::int64_t count) const {
  require_at_least(0, count, "the count to take");
  const std::int64_t all = cardinality();
  const std::int64_t taken = all == infinite ? count : std::min(all, count);
  return transformed(*this, taken, [count](Stream input, std::uint64_t) {
    return make_stream([input = std::move(input), left = count]() mutable -> std::optional<Element> {
      if (left == 0) return std::nullopt;
      std::optional<Element> element = input->next();
      --left;
      return element;
    });
  });
}

Dataset Dataset::skip(std::int64_t count) const {
  require_at_least(0, count, "the count to skip");
  return strided(*this, count, 1);
}

Dataset Dataset::shard(std::int64_t num_shards, std::int64_t index) const {
  if (index < 0 || index >= num_shards) refuse("there is no shard {} among {}", index, num_shards);
  return strided(*this, index, num_shards);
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
