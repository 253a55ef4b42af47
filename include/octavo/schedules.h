#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "octavo/config.h"

#pragma GCC visibility push(default)
namespace octavo {

class ScheduleDefinition : public Configurable {
 public:
  static constexpr std::string_view family = "keras.optimizers.schedules";
  /// The learning rate after `step` updates, both float32 scalars. It runs on the device, inside the step.
  virtual Tensor rate(const Tensor& step) const = 0;
};

/// A number or a schedule.
class LearningRate {
 public:
  LearningRate(double fixed) : value(fixed) {}
  explicit LearningRate(std::shared_ptr<ScheduleDefinition> definition) : schedule(std::move(definition)) {}
  template <std::derived_from<ScheduleDefinition> Definition>
  LearningRate(Definition definition) : schedule(std::make_shared<Definition>(std::move(definition))) {}

  double value = 0;
  std::shared_ptr<ScheduleDefinition> schedule;  ///< null for a number
};

Config to_config(const LearningRate& rate);
void from_config(const Config& config, LearningRate& rate);

struct CosineDecayOptions {
  double alpha = 0;  ///< the share of the peak that remains at the end
  std::optional<double> warmup_target{};
  std::int64_t warmup_steps = 0;
};
struct CosineDecay : LearningRate {
  CosineDecay(double initial_learning_rate, std::int64_t decay_steps, const CosineDecayOptions& options = {});
};

struct CosineDecayRestartsOptions {
  double t_mul = 2;  ///< each period is this much longer than the last
  double m_mul = 1;  ///< and starts at this share of its rate
  double alpha = 0;
};
struct CosineDecayRestarts : LearningRate {
  CosineDecayRestarts(double initial_learning_rate, std::int64_t first_decay_steps,
                      const CosineDecayRestartsOptions& options = {});
};

struct DecayOptions {
  bool staircase = false;  ///< the rate changes only every `decay_steps`
};
struct ExponentialDecay : LearningRate {
  ExponentialDecay(double initial_learning_rate, std::int64_t decay_steps, double decay_rate,
                   const DecayOptions& options = {});
};
struct InverseTimeDecay : LearningRate {
  InverseTimeDecay(double initial_learning_rate, std::int64_t decay_steps, double decay_rate,
                   const DecayOptions& options = {});
};

struct PolynomialDecayOptions {
  double end_learning_rate = 0.0001;
  double power = 1;
  bool cycle = false;
};
struct PolynomialDecay : LearningRate {
  PolynomialDecay(double initial_learning_rate, std::int64_t decay_steps,
                  const PolynomialDecayOptions& options = {});
};

/// `values[i]` up to and including step `boundaries[i]`, and one more value for the rest.
struct PiecewiseConstantDecay : LearningRate {
  PiecewiseConstantDecay(const std::vector<std::int64_t>& boundaries, const std::vector<double>& values);
};

struct LinearScalingOptions {
  double learning_rate = 0;  ///< as tuned for `base_batch_size`
  std::int64_t base_batch_size = 0;
  std::int64_t batch_size = 0;
  std::int64_t warmup_steps = 0;
  std::int64_t first_step = 0;  ///< the optimizer's iterations when the warm-up begins
};
/// For large batches: rises linearly from the tuned rate to that rate times `batch_size / base_batch_size`,
/// and stays there. It is saved as the equivalent CosineDecay, which Keras loads.
struct LinearScaling : LearningRate {
  explicit LinearScaling(const LinearScalingOptions& options);
};

}  // namespace octavo
#pragma GCC visibility pop
