#include "train/divergence.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tensor/trace.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

constexpr const char* advice =
    "lower the learning rate, clip the gradients, or look for NaN and infinity in the data";

}  // namespace

void LossWatch::begin_epoch() {
  const OnHost here;
  trainer_->finite_steps.assign(0);
}

bool LossWatch::has_seen_trouble() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_ || !fit_.options.terminate_on_nan) return false;
  if (!awaited_.defined()) {
    awaited_ = trainer_->finite_steps.value();
    awaited_steps_ = fit_.steps;
  }
  if (!placement(awaited_).buffer->ready()) return false;
  // Reading from a worker waits for the launches before it, so looks are rare.
  next_look_ = now + std::chrono::milliseconds(500);
  return std::exchange(awaited_, {}).to(Device()).item<std::int32_t>() < awaited_steps_;
}

void LossWatch::check() {
  awaited_ = {};
  if (!fit_.options.terminate_on_nan) return;
  const std::int64_t finite = trainer_->finite_steps.value().to(Device()).item<std::int32_t>();
  if (finite >= fit_.steps) return;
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
