#pragma once

#include <optional>

#include "data/random_access/random_access.h"
#include "octavo/model.h"
#include "preprocess/kept_fields.h"

namespace octavo::detail {

/// A model's rows as they are read from files, pass after pass, in bounded memory.
class FileRows {
 public:
  struct Pipeline {
    Dataset records;
    RandomAccess random_access;  // to the same records
    /// From records to rows, one for one.
    std::function<Dataset(const Dataset& records)> convert;
    std::vector<std::string> paths{};  // but for a folder's images or texts
    bool skips_bad_records = false;
    bool shows_origins = false;        // beside the predictions
    std::int64_t records_studied = 0;  // see Learned
    KeptFields kept{};
    /// A row is a window over several records, so `random_access` alone knows those that lie within a part.
    bool has_windows = false;
  };
  explicit FileRows(Pipeline pipeline) : pipeline_(std::move(pipeline)) {}

  /// Of every `period` records, `count` from `first` on.
  struct Share {
    std::int64_t period = 1, first = 0, count = 1;
  };
  /// Whether a record's place among the rows is known without converting those before it.
  bool can_be_shared() const { return !pipeline_.skips_bad_records && !keeps_origins(); }

  /// Single rows, in the files' order unless there is a seed. Records outside the share are not converted.
  Dataset rows(std::optional<std::uint64_t> seed = {}, std::optional<Share> share = {}) const;
  /// With a share, each batch is that part of a whole one. See `array_batches` for `keeps_size`.
  Dataset batches(std::int64_t batch_size, bool keeps_size, std::optional<std::uint64_t> seed,
                  std::optional<Share> share = {}) const;
  /// One row, with a batch axis. Refuses files without any.
  Tensors first_row() const;
  /// Nothing if they would take more than `most_bytes`.
  std::optional<Tensors> load(std::int64_t most_bytes) const;

  /// Bad ones included. It may make the index.
  std::int64_t count_records() const;
  /// These two take a pass instead, which suits files that are small enough to load.
  std::int64_t count_records_in_order() const;
  std::int64_t count_rows_in_order() const;
  /// The records before `boundary`, and the rest of the `count` that there are.
  using Parts = std::pair<std::shared_ptr<const FileRows>, std::shared_ptr<const FileRows>>;
  Parts split(std::int64_t boundary, std::int64_t count) const;

  bool has_windows() const { return pipeline_.has_windows; }
  bool skips_bad_records() const { return pipeline_.skips_bad_records; }
  const std::vector<std::string>& paths() const { return pipeline_.paths; }
  /// These two are for each row of the latest pass, and empty unless the pipeline asks for them.
  std::span<const Origin> shown_origins() const {
    return pipeline_.shows_origins ? *origins_ : std::span<const Origin>();
  }
  NamedArrays kept_fields() const { return pipeline_.kept ? pipeline_.kept(*origins_) : NamedArrays(); }

 private:
  bool keeps_origins() const { return pipeline_.shows_origins || pipeline_.kept; }
  Dataset records_in_order() const {
    return pipeline_.has_windows ? pipeline_.random_access.read(part_)
                                 : select_in_order(pipeline_.records, part_);
  }

  Pipeline pipeline_;
  Selection part_;
  std::shared_ptr<std::vector<Origin>> origins_ = std::make_shared<std::vector<Origin>>();
};

}  // namespace octavo::detail
