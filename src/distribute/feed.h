#pragma once

#include <optional>

#include "data/stage.h"
#include "octavo/strategy.h"
#include "tensor/function_state.h"

namespace octavo::detail {

/// The memory that these arrays take on each device if they are read again, or 0 if they are too large to
/// stay.
std::int64_t resident_bytes(const Tensors& arrays, std::int64_t device_bytes);

struct Batches {
  /// Whose rows a dataset's batch holds. For `replica` there is a dataset for each one here, otherwise one.
  enum class Of : std::uint8_t { all, process, replica };

  std::vector<Dataset> datasets;
  Of of = Of::all;
  /// One row with a batch axis, which a process pads with if its datasets have given none.
  std::function<Tensors()> sample_row{};
};
Batches batches_from_function(const std::function<Dataset(const InputContext&)>& make,
                              const Replicas& replicas);

/// Turns a dataset's batches into each replica's padded part of them.
class Feed {
 public:
  /// If the data is `read_again`, arrays that fit are uploaded once and batches are gathered on the devices.
  Feed(Replicas replicas, Batches batches, bool read_again);

  /// Of a pass, which ends when all datasets, in all processes, have ended.
  std::int64_t cardinality() const { return cardinality_; }

  struct Position {
    // For each dataset. Datasets that are built on one another count their passes together, so the next
    // pass need not follow this one.
    Ints passes, next_passes;
    std::int64_t batches = 0;
  };
  Position position() const;
  void seek(const Position& position);
  /// Goes on from the same position with other arrays for the same rows.
  void replace(Batches batches);

  /// Starts another pass.
  void restart();
  bool has_next();
  /// What one replica's part of the next batch will be. There must be one.
  ir::Types next_types();
  /// Its real rows on each replica.
  const Ints& next_rows() const { return upcoming_rows_; }

  Batch next();

  /// How many batches this pass has given so far.
  std::int64_t batches_in_pass() const { return batches_read_ - upcoming_.has_value(); }
  /// The time spent waiting for the datasets, in all passes.
  double seconds_reading() const { return seconds_reading_; }
  /// The real rows of all replicas, in all passes.
  std::int64_t rows_given() const { return rows_given_; }

  /// Consecutive batches of one shape, stacked along a new leading axis.
  struct Stack {
    std::vector<PerReplica> values;
    std::vector<std::vector<std::int64_t>> replica_rows;  // for each batch, in all processes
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
  Parts read_datasets(std::int64_t& rows);
  std::int64_t agreed_capacity(std::int64_t wanted);
  static Part whole(const Element& element);
  std::int64_t capacity_for(const Part& part, std::int64_t rows);
  Stack assemble(std::int64_t steps, const Shape& leading);
  bool make_resident(const std::vector<Parts>& batches);

  Replicas replicas_;
  Batches batches_;
  bool read_again_;
  bool counts_apart_;  // whether each process knows only its own rows
  std::int64_t cardinality_;
  std::vector<std::unique_ptr<ElementStream>> streams_;
  Ints passes_;
  std::optional<Parts> upcoming_;
  Ints upcoming_rows_;  // of each replica in each process
  Part padding_;
  std::int64_t capacity_ = 1;  // rows per replica of the upcoming batch
  // For each shape of row. They only grow, so that short batches compile nothing.
  std::vector<std::pair<ir::Types, std::int64_t>> capacities_;
  std::int64_t batches_read_ = 0, rows_given_ = 0;
  double seconds_reading_ = 0;

  std::vector<std::shared_ptr<const Tensors>> resident_sources_;  // for each replica
  std::vector<Tensors> resident_;
};

}  // namespace octavo::detail
