#pragma once

#include <optional>

#include "data/stage.h"
#include "octavo/model.h"

namespace octavo::detail {

/// A model's rows as they are read from files, pass after pass, in bounded memory.
class FileRows {
 public:
  /// With a seed, the records come in an order that is as random as the files allow without a buffer.
  using Records = std::function<Dataset(std::optional<std::uint64_t> seed)>;

  struct Pipeline {
    Records records;
    /// From records to rows, one for one.
    std::function<Dataset(const Dataset& records)> convert;
    std::vector<std::string> paths{};  // but for a folder's images or texts
    bool records_are_cheap = false;    // they are paths or numbers, so all of them can be shuffled
    bool skips_bad_records = false;
    bool keeps_origins = false;
  };
  explicit FileRows(Pipeline pipeline) : pipeline_(std::move(pipeline)) {}

  /// Of every `period` records, `count` from `first` on.
  struct Share {
    std::int64_t period = 1, first = 0, count = 1;
  };
  /// Whether a record's place among the rows is known without converting those before it.
  bool can_be_shared() const { return !pipeline_.skips_bad_records && !pipeline_.keeps_origins; }

  /// Single rows, in the files' order unless there is a seed. Records outside the share are not converted.
  Dataset rows(std::optional<std::uint64_t> seed = {}, std::optional<Share> share = {}) const;
  /// With a share, each batch is that part of a whole one.
  Dataset batches(std::int64_t batch_size, std::optional<std::uint64_t> seed,
                  std::optional<Share> share = {}) const;
  /// One row, with a batch axis. Refuses files without any.
  Tensors first_row() const;
  /// Nothing if they would take more than `most_bytes`.
  std::optional<Tensors> load(std::int64_t most_bytes) const;

  /// Bad ones included. It may take a pass.
  std::int64_t count_records() const;
  /// Records [first, first + count).
  std::shared_ptr<const FileRows> part(std::int64_t first, std::int64_t count) const;

  const std::vector<std::string>& paths() const { return pipeline_.paths; }
  /// Of each row of the latest pass, if the pipeline keeps them.
  const std::vector<Origin>& origins() const { return *origins_; }

 private:
  Pipeline pipeline_;
  std::shared_ptr<std::vector<Origin>> origins_ = std::make_shared<std::vector<Origin>>();
};

}  // namespace octavo::detail
