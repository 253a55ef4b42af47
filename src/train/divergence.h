#pragma once

// Noticing that training has left the finite numbers.

#include <chrono>

#include "train/trainer.h"

namespace octavo {

/// The step counts an epoch's finite losses, so the first bad one is known however late the host looks.
class LossWatch {
 public:
  explicit LossWatch(const FitState& fit) : fit_(fit), trainer_(Trainer::of(fit.model)) {}

  void begin_epoch();
  /// Whether `check` would throw. It looks only now and then, and never waits for a device.
  bool has_seen_trouble();
  /// Covers every step that has been launched.
  void check();

 private:
  const FitState& fit_;
  std::shared_ptr<Trainer> trainer_;
  std::chrono::steady_clock::time_point next_look_{};
  Tensor awaited_;
  std::int64_t awaited_steps_ = 0;
};

/// A finite loss can still have a gradient that is not. Sharded tables are too large to read for this.
void require_finite_weights(const FitState& fit);

}  // namespace octavo
