#pragma once

#include <optional>

#include "data/stage.h"
#include "octavo/strategy.h"
#include "tensor/function_state.h"

namespace octavo::detail {

/// The memory that these arrays take on each device if they are read again, or 0 if they are too large to
/// stay.
std::int64_t resident_bytes(const Tensors& arrays, std::int64_t device_bytes);

/// One dataset of global batches or, if `per_replica`, one for each replica.
struct Batches {
  /// Of a pass, which ends when all have ended.
  std::int64_t cardinality() const;

  std::vector<Dataset> datasets;
  bool per_replica = false;
};
Batches batches_from_function(const std::function<Dataset(const InputContext&)>& make, int replicas);

/// Turns a dataset's batches into each replica's padded part of them.
class Feed {
 public:
  /// If the data is `read_again`, arrays that fit are uploaded once and batches are gathered on the devices.
  Feed(Replicas replicas, Batches batches, bool read_again);

  /// Starts another pass.
  void restart();
  bool has_next();
  /// What one replica's part of the next batch will be. There must be one.
  ir::Types next_types();

  Batch next();

  /// How many batches this pass has given so far.
  std::int64_t batches_in_pass() const { return batches_read_ - upcoming_.has_value(); }
  /// The time spent waiting for the datasets, in all passes.
  double seconds_reading() const { return seconds_reading_; }

  /// Consecutive batches of one shape, stacked along a new leading axis.
  struct Stack {
    std::vector<PerReplica> values;
    std::vector<std::vector<std::int64_t>> replica_rows;  // for each batch
  };
  /// At most `steps` batches, and at least one, in a stack with room for `slots`.
  Stack next_stack(std::int64_t steps, std::int64_t slots);

 private:
  /// One replica's rows of one batch. They are never empty: a replica without any has one row of padding.
  struct Part {
    std::shared_ptr<const Tensors> source;
    std::vector<std::int32_t> rows;
    std::int64_t real = 0;
    bool lasting = false;  // whether later batches come from the same source
  };
  using Parts = std::vector<Part>;

  std::optional<Parts> read();
  static Part whole(const Element& element);
  std::int64_t capacity_for(const Part& part, std::int64_t rows);
  Stack assemble(std::int64_t steps, const Shape& leading);
  bool make_resident(const std::vector<Parts>& batches);

  Replicas replicas_;
  std::vector<Dataset> datasets_;
  bool per_replica_, read_again_;
  std::vector<std::unique_ptr<ElementStream>> streams_;
  std::optional<Parts> upcoming_;
  std::int64_t capacity_ = 1;  // rows per replica of the upcoming batch
  // For each shape of row. They only grow, so that short batches compile nothing.
  std::vector<std::pair<ir::Types, std::int64_t>> capacities_;
  std::int64_t batches_read_ = 0;
  double seconds_reading_ = 0;

  std::vector<std::shared_ptr<const Tensors>> resident_sources_;  // for each replica
  std::vector<Tensors> resident_;
};

}  // namespace octavo::detail
