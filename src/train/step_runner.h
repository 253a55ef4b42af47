#pragma once

#include <limits>

#include "distribute/steps.h"
#include "train/frozen_features.h"
#include "train/progress.h"
#include "train/trainer.h"

namespace octavo {

/// A step and the batches that it runs on.
class StepRunner {
 public:
  static constexpr std::int64_t any_number = std::numeric_limits<std::int64_t>::max();

  struct Options {
    std::int64_t steps = 0;  // in each run; 0 for one pass
    std::string steps_name;  // the user's name for that count, for messages
    bool runs_again = false;
    bool single_steps = false;  // each launch is one step, unless the model was compiled for more
  };
  StepRunner(const Model& model, bool training, const detail::Batches& batches, const Options& options);

  /// How many steps a run takes, or a negative number if that is not known.
  std::int64_t expected_steps() const { return expected_; }
  std::int64_t steps_done() const { return done_; }
  detail::FunctionState& step() const { return step_; }
  const detail::Feed& feed() const { return feed_; }
  const detail::Batches& batches() const { return batches_; }
  /// The variables that the step assigns.
  const Variables& written() const { return written_; }

  /// Resets the metrics. A run of a given number of steps goes on from the last one, unless it is
  /// `from_start`.
  void begin(bool from_start);
  /// Before the first step, drops the batch that was read to trace it, so that it is read again.
  void forget_first_batch();
  /// Arrays, with the batching that this runner was given for them.
  struct Arrays {
    Tensors flat;
    std::int64_t batch_size;
    std::optional<std::int64_t> first_step;  // see array_batches
  };
  /// Computes what frozen layers give for each row once, if that pays and fits, and runs the rest of the step
  /// on that for as long as it holds. It gives up if `is_stopped`.
  void keep_frozen_features(const Arrays& arrays, const Variables& changing, int verbose,
                            const std::function<bool()>& is_stopped);

  /// False once the run is complete.
  bool has_next();
  /// Launches at most so many steps. There must be one.
  void launch(Progress& progress, std::int64_t most_steps = any_number);
  /// Waits for the devices.
  Logs logs() const;
  /// Logs of that form, with zeros.
  Logs blank_logs() const { return book().blank(); }

  Config position() const;
  void seek(const Config& position);

 private:
  const LogBook& book() const { return trainer_->logs(training_); }
  void require_enough(std::int64_t available) const;
  bool has_stale_features() const;
  void show(Progress& progress);

  Model model_;
  std::shared_ptr<Trainer> trainer_;
  bool training_;
  detail::FunctionState& step_;
  Replicas replicas_;
  detail::Batches batches_;
  detail::Feed feed_;
  std::unique_ptr<FrozenFeatures> frozen_;  // while the feed gives its features
  Tensors frozen_arrays_;                   // which a callback may change in place
  std::int64_t frozen_checksum_ = 0;
  std::string option_;
  ir::Types parts_;  // one replica's part of a batch
  std::int64_t limit_, expected_, done_ = 0, done_in_all_ = 0;
  Stacking stacking_;
  Loop loop_of_long_runs_{};
  Variables written_;
  Tensor launched_logs_;
};

}  // namespace octavo
