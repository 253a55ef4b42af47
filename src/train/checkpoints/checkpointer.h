#pragma once

#include <chrono>

#include "train/checkpoints/run_state.h"
#include "train/checkpoints/stop_signals.h"

namespace octavo {

/// Decides whether a run resumes, and when it is saved. Of several processes only the first uses the folder.
class Checkpointer {
 public:
  /// Refuses a checkpoint of another run, and takes over the seed of one of this run.
  Checkpointer(const Model& model, const Data& training, const FitOptions& options);

  /// The checkpoint to go on from, if there is one. The caller may drop it.
  std::optional<Checkpoint> found;

  /// How many steps may be launched before the next checkpoint.
  std::int64_t steps_allowed(std::int64_t steps_so_far) const;
  bool is_due(std::int64_t steps_so_far) const;
  /// The one that has asked the run to stop, or 0.
  int signal() const { return signals_->arrived(); }
  void save(Checkpoint captured, const RunState& run);

 private:
  using Clock = std::chrono::steady_clock;
  void require_same_run(const Config& state) const;

  const FitOptions& options_;
  std::optional<CheckpointFolder> folder_;
  Config identity_;
  std::optional<StopSignals> signals_;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace octavo
