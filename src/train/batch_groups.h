#pragma once

#include <chrono>

#include "train/predictor.h"

namespace octavo {

/// Launches a prediction's batches. Those that are too small to use more than one core run side by side,
/// with the same results.
class BatchGroups {
 public:
  /// Without `may_read_ahead`, every group is one batch.
  BatchGroups(Predictor& predictor, const Replicas& replicas, bool may_read_ahead);

  /// At least one of the feed's batches, in their order.
  std::vector<Predictor::Launch> launch_next(detail::Feed& feed);

 private:
  using Clock = std::chrono::steady_clock;

  Predictor::Launch launch_alone(Batch batch);
  std::vector<Predictor::Launch> launch_side_by_side(std::vector<Batch> batches);

  Predictor& predictor_;
  const Replicas& replicas_;
  int threads_;
  std::int64_t group_size_ = 1;
};

}  // namespace octavo
