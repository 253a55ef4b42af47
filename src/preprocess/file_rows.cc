#include "preprocess/file_rows.h"

#include <algorithm>
#include <bit>

#include "base/notice.h"
#include "base/text.h"
#include "data/gather_rows.h"
#include "data/records/record_source.h"
#include "data/stages/transformation.h"
#include "tensor/host.h"

namespace octavo::detail {
namespace {

Dataset share_of(const Dataset& records, const FileRows::Share& share) {
  const std::int64_t all = records.cardinality();
  const std::int64_t own =
      all < 0 ? all
              : all / share.period * share.count +
                    std::clamp<std::int64_t>(all % share.period - share.first, 0, share.count);
  return transformed(records, own, [share](Stream input, std::uint64_t) {
    return make_stream([share, input = std::move(input), given = std::int64_t{0}]() mutable {
      if (given % share.count == 0) input->skip(given == 0 ? share.first : share.period - share.count);
      ++given;
      return input->next();
    });
  });
}

/// Each row that is left out is named, since results follow the rows.
Dataset recording(const Dataset& rows, bool skips, const std::shared_ptr<std::vector<Origin>>& origins) {
  return transformed(rows, skips ? Dataset::unknown : rows.cardinality(), [=](Stream input, std::uint64_t) {
    origins->clear();
    return make_stream([=, input = std::move(input), skipped = std::int64_t{0}]() mutable {
      while (true) {
        try {
          std::optional<Element> row = input->next();
          if (row) origins->push_back(row->origin);
          if (!row && skipped > 0) notice(fmt::format("skipped {} bad record(s) in a pass", skipped));
          return row;
        } catch (const BadRecord& error) {
          if (!skips) throw;
          ++skipped;
          notice(fmt::format("skipping {}", error.what()));
        }
      }
    });
  });
}

/// If the first batch is short it is the only one, and is padded to a power of two and not to a full batch.
Dataset without_needless_padding(const Dataset& batches) {
  class Trimming final : public ElementStream {
   public:
    explicit Trimming(Stream input) : input_(std::move(input)) {}
    std::optional<Element> next() override {
      std::optional<Element> batch = input_->next();
      if (!batch || !std::exchange(is_first_, false)) return batch;
      const auto rows = static_cast<std::uint64_t>(batch->materialize()[0].dim(0));
      batch->batch_size = std::min(batch->batch_size, static_cast<std::int64_t>(std::bit_ceil(rows)));
      return batch;
    }
    std::int64_t skip(std::int64_t count) override {
      is_first_ = is_first_ && count == 0;
      return input_->skip(count);
    }

   private:
    Stream input_;
    bool is_first_ = true;
  };
  return transformed(batches, batches.cardinality(), [](Stream input, std::uint64_t) {
    return std::make_unique<Trimming>(std::move(input));
  });
}

}  // namespace

Dataset FileRows::rows(std::optional<std::uint64_t> seed, std::optional<Share> share) const {
  const bool jumps = seed || part_.first > 0;
  const Dataset records =
      jumps ? pipeline_.random_access.read({part_.first, part_.count, seed}) : records_in_order();
  const Dataset rows = pipeline_.convert(share ? share_of(records, *share) : records);
  if (keeps_origins()) return recording(rows, pipeline_.skips_bad_records, origins_);
  return pipeline_.skips_bad_records ? rows.ignore_errors() : rows;
}

Dataset FileRows::batches(std::int64_t batch_size, bool keeps_size, std::optional<std::uint64_t> seed,
                          std::optional<Share> share) const {
  const Dataset batches = rows(seed, share).batch(share ? share->count : batch_size);
  return (keeps_size ? batches : without_needless_padding(batches)).prefetch();
}

Tensors FileRows::first_row() const {
  const Dataset rows = pipeline_.convert(records_in_order());
  const auto row = (pipeline_.skips_bad_records ? quietly_skipping(rows) : rows).batch(1).iterator().next();
  if (!row) refuse("{}the data has no rows", paths().empty() ? "" : join_first(paths()) + ": ");
  return *row;
}

std::optional<Tensors> FileRows::load(std::int64_t most_bytes) const {
  const Tensors first = first_row();
  std::int64_t row_bytes = 1;
  for (const Tensor& tensor : first) row_bytes += host_bytes(tensor);
  const std::int64_t most_rows = most_bytes / row_bytes,
                     chunk_rows = std::clamp<std::int64_t>((1 << 20) / row_bytes, 1, 1024);
  if (records_in_order().cardinality() > most_rows) return std::nullopt;

  const Tensors arrays = gather_rows(rows(), most_bytes, chunk_rows);
  return arrays.empty() ? std::nullopt : std::optional(arrays);
}

std::int64_t FileRows::count_records() const {
  return part_.count != none ? part_.count : pipeline_.random_access.count();
}

std::int64_t FileRows::count_records_in_order() const {
  return octavo::count_records(records_in_order(), pipeline_.skips_bad_records);
}

std::int64_t FileRows::count_rows_in_order() const {
  if (has_windows()) return records_in_order().cardinality();
  return octavo::count_records(quietly_skipping(pipeline_.convert(records_in_order())), false);
}

FileRows::Parts FileRows::split(std::int64_t boundary, std::int64_t count) const {
  if (pipeline_.records_studied == none || pipeline_.records_studied > boundary) {
    notice(
        "load_data has learned a vocabulary, a length or a value for missing cells from rows that are now "
        "held out; give it the same "
        "validation_split as fit");
  }
  const auto part = [&](std::int64_t first, std::int64_t size) {
    const auto made = std::make_shared<FileRows>(pipeline_);
    made->part_ = {part_.first + first, size};
    return made;
  };
  return {part(0, boundary), part(boundary, count - boundary)};
}

}  // namespace octavo::detail
