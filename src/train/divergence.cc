#include "train/divergence.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tensor/variable_state.h"

namespace octavo {
namespace {

constexpr const char* advice =
    "lower the learning rate, clip the gradients, or look for NaN and infinity in the data";

}  // namespace

void LossWatch::glance() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  if (!awaited_.defined()) {
    awaited_ = trainer_->finite_steps.value();
    awaited_steps_ = fit_.steps;
  }
  if (!placement(awaited_).buffer->ready()) return;
  // Reading from a worker waits for the launches before it, so looks are rare.
  next_look_ = now + std::chrono::milliseconds(500);
  require_all_finite(std::exchange(awaited_, {}), awaited_steps_);
}

void LossWatch::check() {
  awaited_ = {};
  require_all_finite(trainer_->finite_steps, fit_.steps);
}

void LossWatch::require_all_finite(const Tensor& finite_steps, std::int64_t steps) const {
  if (!fit_.options.terminate_on_nan) return;
  const std::int64_t finite = finite_steps.to(Device()).item<std::int32_t>();
  if (finite >= steps) return;
  throw Diverged(
      fmt::format("the loss is not finite at step {} of epoch {}; {}", finite + 1, fit_.epoch + 1, advice));
}

void require_finite_weights(const FitState& fit) {
  if (!fit.options.terminate_on_nan) return;
  for (const Variable& weight : fit.model.trainable_variables()) {
    if (is_sharded(weight) || weight.dtype() != float32) continue;
    const Tensor host = weight.value().to(Device());
    const auto* first = static_cast<const float*>(host.data());
    if (std::all_of(first, first + host.size(), [](float value) { return std::isfinite(value); })) continue;
    throw Diverged(fmt::format("weight '{}' is not finite after step {} of epoch {}; {}", weight.name(),
                               fit.steps, fit.epoch + 1, advice));
  }
}

}  // namespace octavo
