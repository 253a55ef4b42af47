#include "train/files/file_rows.h"

#include <algorithm>

#include "base/notice.h"
#include "base/numbers.h"
#include "base/text.h"
#include "data/records/record_source.h"
#include "data/stages/transformation.h"
#include "tensor/host.h"

namespace octavo::detail {
namespace {

/// With what it costs to hold a tensor, which for a few numbers is most of it.
std::int64_t bytes_held(const Tensors& element) {
  constexpr std::int64_t overhead = 320;
  std::int64_t bytes = overhead;
  for (const Tensor& tensor : element) bytes += overhead + host_bytes(tensor);
  return bytes;
}

std::int64_t shuffle_buffer_size(const Dataset& records) {
  constexpr std::int64_t buffer_bytes = 64 << 20, sample = 64;
  std::int64_t bytes = 1, count = 0;
  for (DatasetIterator first = quietly_skipping(records.take(sample)).iterator();
       const auto record = first.next(); ++count)
    bytes += bytes_held(*record);
  const std::int64_t size = std::max<std::int64_t>(buffer_bytes * count / bytes, 1);
  notice(fmt::format("the data is streamed, and shuffled within {} records at a time", with_commas(size)));
  return size;
}

/// Records that are counted without being read can be skipped as cheaply, so many places are read at once.
Dataset in_random_blocks(const Dataset& records, std::uint64_t seed) {
  constexpr std::int64_t blocks = 1024;
  const std::int64_t size = divide_up(records.cardinality(), blocks);
  const auto block = [=](const Tensor& index) {
    return records.skip(index.item<std::int32_t>() * size).take(size);
  };
  return Dataset::range(blocks).shuffle(blocks, {.seed = seed}).interleave(block, {.cycle_length = 16});
}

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

Dataset recording(const Dataset& rows, const std::shared_ptr<std::vector<Origin>>& origins) {
  return transformed(rows, rows.cardinality(), [origins](Stream input, std::uint64_t) {
    origins->clear();
    return make_stream([origins, input = std::move(input)] {
      std::optional<Element> row = input->next();
      if (row) origins->push_back(row->origin);
      return row;
    });
  });
}

}  // namespace

Dataset FileRows::rows(std::optional<std::uint64_t> seed, std::optional<Share> share) const {
  Dataset records = pipeline_.records(seed);
  if (seed) {
    if (!pipeline_.records_are_cheap && records.cardinality() > 0) records = in_random_blocks(records, *seed);
    const std::int64_t size = pipeline_.records_are_cheap ? std::max<std::int64_t>(records.cardinality(), 1)
                                                          : shuffle_buffer_size(pipeline_.records({}));
    records = records.shuffle(size, {.seed = *seed + 1});
  }
  Dataset rows = pipeline_.convert(share ? share_of(records, *share) : records);
  if (pipeline_.skips_bad_records) rows = rows.ignore_errors();
  return pipeline_.keeps_origins ? recording(rows, origins_) : rows;
}

Dataset FileRows::batches(std::int64_t batch_size, std::optional<std::uint64_t> seed,
                          std::optional<Share> share) const {
  return rows(seed, share).batch(share ? share->count : batch_size).prefetch();
}

Tensors FileRows::first_row() const {
  const Dataset rows = pipeline_.convert(pipeline_.records({}));
  const auto row = (pipeline_.skips_bad_records ? quietly_skipping(rows) : rows).batch(1).iterator().next();
  if (!row) refuse("the data has no rows");
  return *row;
}

std::optional<Tensors> FileRows::load(std::int64_t most_bytes) const {
  const Tensors first = first_row();
  std::int64_t row_bytes = 1;
  for (const Tensor& tensor : first) row_bytes += host_bytes(tensor);
  const std::int64_t most_rows = most_bytes / row_bytes,
                     chunk_rows = std::clamp<std::int64_t>((1 << 20) / row_bytes, 1, 1024);
  if (pipeline_.records({}).cardinality() > most_rows) return std::nullopt;

  std::vector<Tensors> chunks(first.size());
  std::int64_t count = 0;
  for (DatasetIterator all = rows().batch(chunk_rows).iterator(); const auto chunk = all.next();) {
    if (count += chunk->front().dim(0); count > most_rows) return std::nullopt;
    for (std::size_t i = 0; i < chunks.size(); ++i) chunks[i].push_back((*chunk)[i]);
  }
  Tensors arrays;
  for (Tensors& column : chunks) arrays.push_back(host_concatenate(std::exchange(column, {})));
  return arrays;
}

std::int64_t FileRows::count_records() const {
  const Dataset records = pipeline_.records({});
  if (records.cardinality() >= 0) return records.cardinality();
  const SkipCounter bad;
  const Dataset counted = pipeline_.skips_bad_records ? quietly_skipping(records, bad) : records;
  const std::int64_t good = counted.stage().open(0)->skip(std::numeric_limits<std::int64_t>::max());
  return good + bad.count();
}

std::shared_ptr<const FileRows> FileRows::part(std::int64_t first, std::int64_t count) const {
  Pipeline pipeline = pipeline_;
  pipeline.records = [=, all = pipeline_.records](std::optional<std::uint64_t>) {
    return all({}).skip(first).take(count);
  };
  return std::make_shared<FileRows>(std::move(pipeline));
}

}  // namespace octavo::detail
