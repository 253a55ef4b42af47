#include "octavo/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "nn/numbers.h"
#include "nn/serialization.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

/// Python programs often divide to get their step counts, so files hold fractions too.
struct Decay : ScheduleDefinition {
  explicit Decay(double initial, std::int64_t steps)
      : initial_learning_rate(initial), decay_steps(static_cast<double>(steps)) {}

  void describe_decay(Fields& field, const std::string& steps_key = "decay_steps") {
    field("initial_learning_rate", initial_learning_rate);
    field(steps_key, decay_steps);
    field.ignore("name");
  }
  /// How many times `decay_steps` have passed.
  Tensor periods(const Tensor& step) const {
    if (!(decay_steps > 0))
      refuse("{}: the steps of a decay must be positive, not {}", class_name(), decay_steps);
    return step / decay_steps;
  }
  /// A device may divide by multiplying with a reciprocal, which falls just short of some whole numbers.
  Tensor whole_periods(const Tensor& step) const {
    const Tensor nearest = floor(periods(step) + 0.5);
    return where(nearest * decay_steps <= step, nearest, nearest - 1);
  }

  double initial_learning_rate, decay_steps;
};

/// From 1 down to 0.
Tensor half_cosine(const Tensor& progress) { return 0.5 * (1 + cos(std::numbers::pi * progress)); }

struct CosineDecayDefinition : Decay {
  explicit CosineDecayDefinition(double initial = 0, std::int64_t steps = 1,
                                 const CosineDecayOptions& options = {})
      : Decay(initial, steps),
        alpha(options.alpha),
        warmup_target(options.warmup_target),
        warmup_steps(static_cast<double>(options.warmup_steps)) {}
  std::string class_name() const override { return "CosineDecay"; }
  void describe(Fields& field) override {
    describe_decay(field);
    field("alpha", alpha);
    field("warmup_target", warmup_target);
    field("warmup_steps", warmup_steps);
  }

  Tensor rate(const Tensor& step) const override {
    const double warmup = warmup_target ? warmup_steps : 0;
    const double peak = warmup_target.value_or(initial_learning_rate);
    const Tensor decayed = peak * (alpha + (1 - alpha) * half_cosine(minimum(periods(step - warmup), 1)));
    return where(step < warmup, initial_learning_rate + (peak - initial_learning_rate) * step / warmup,
                 decayed);
  }

  double alpha;
  std::optional<double> warmup_target;
  double warmup_steps;
};

struct RestartsDefinition : Decay, CosineDecayRestartsOptions {
  explicit RestartsDefinition(double initial = 0, std::int64_t steps = 1,
                              const CosineDecayRestartsOptions& options = {})
      : Decay(initial, steps), CosineDecayRestartsOptions(options) {}
  std::string class_name() const override { return "CosineDecayRestarts"; }
  void describe(Fields& field) override {
    describe_decay(field, "first_decay_steps");
    field("t_mul", t_mul);
    field("m_mul", m_mul);
    field("alpha", alpha);
  }

  Tensor rate(const Tensor& step) const override {
    if (!(t_mul > 0)) refuse("t_mul must be positive, not {}", t_mul);
    const Tensor done = periods(step);
    // The periods form a geometric series. Rounding must not put a restart's own step before it.
    const auto start_of = [&](const Tensor& period) {
      return t_mul == 1 ? period : (1 - power(t_mul, period)) / (1 - t_mul);
    };
    const Tensor nearest = floor((t_mul == 1 ? done : log1p(done * (t_mul - 1)) / std::log(t_mul)) + 0.5);
    const Tensor period =
        where(start_of(nearest) * decay_steps <= step + 0.01 + step * 1e-6, nearest, nearest - 1);
    const Tensor progress = (done - start_of(period)) / power(t_mul, period);
    return initial_learning_rate * (alpha + (1 - alpha) * power(m_mul, period) * half_cosine(progress));
  }
};

template <bool exponential>
struct RatedDecay : Decay, DecayOptions {
  explicit RatedDecay(double initial = 0, std::int64_t steps = 1, double given_rate = 1,
                      const DecayOptions& options = {})
      : Decay(initial, steps), DecayOptions(options), decay_rate(given_rate) {}
  std::string class_name() const override { return exponential ? "ExponentialDecay" : "InverseTimeDecay"; }
  void describe(Fields& field) override {
    describe_decay(field);
    field("decay_rate", decay_rate);
    field("staircase", staircase);
  }

  Tensor rate(const Tensor& step) const override {
    const Tensor done = staircase ? whole_periods(step) : periods(step);
    return exponential ? initial_learning_rate * power(decay_rate, done)
                       : initial_learning_rate / (1 + decay_rate * done);
  }

  double decay_rate;
};

struct PolynomialDefinition : Decay {
  explicit PolynomialDefinition(double initial = 0, std::int64_t steps = 1,
                                const PolynomialDecayOptions& given = {})
      : Decay(initial, steps), options(given) {}
  std::string class_name() const override { return "PolynomialDecay"; }
  void describe(Fields& field) override {
    describe_decay(field);
    field("end_learning_rate", options.end_learning_rate);
    field("power", options.power);
    field("cycle", options.cycle);
  }

  Tensor rate(const Tensor& step) const override {
    const Tensor cycles = options.cycle ? maximum(-whole_periods(-step), 1) : Tensor(1.0);
    const Tensor left = maximum(periods(cycles * decay_steps - step), 0) / cycles;
    return options.end_learning_rate +
           (initial_learning_rate - options.end_learning_rate) * power(left, options.power);
  }

  PolynomialDecayOptions options;
};

struct PiecewiseDefinition : ScheduleDefinition {
  explicit PiecewiseDefinition(std::vector<double> steps = {}, std::vector<double> rates = {})
      : boundaries(std::move(steps)), values(std::move(rates)) {}
  std::string class_name() const override { return "PiecewiseConstantDecay"; }
  void describe(Fields& field) override {
    field("boundaries", boundaries);
    field("values", values);
    field.ignore("name");
  }

  Tensor rate(const Tensor& step) const override {
    if (boundaries.empty() || values.size() != boundaries.size() + 1 || !std::ranges::is_sorted(boundaries)) {
      refuse("PiecewiseConstantDecay needs rising boundaries and one value more, not {} and {}",
             to_string(to_config(boundaries)), to_string(to_config(values)));
    }
    return take(vector_of(values), sum(step > vector_of(boundaries)));
  }

  std::vector<double> boundaries, values;
};

CosineDecayDefinition as_cosine_decay(const LinearScalingOptions& options) {
  if (options.base_batch_size < 1 || options.batch_size < 1 || options.warmup_steps < 0) {
    refuse("linear scaling needs positive batch sizes and no negative warm-up, not {}, {} and {}",
           options.base_batch_size, options.batch_size, options.warmup_steps);
  }
  const double scale = static_cast<double>(options.batch_size) / static_cast<double>(options.base_batch_size);
  const double peak = options.learning_rate * scale;
  if (options.warmup_steps == 0) return CosineDecayDefinition(peak, 1, {.alpha = 1});
  // Keras's ramp starts at step 0, so it is extended backwards to there.
  const double slope = (peak - options.learning_rate) / static_cast<double>(options.warmup_steps);
  return CosineDecayDefinition(
      options.learning_rate - slope * static_cast<double>(options.first_step), 1,
      {.alpha = 1, .warmup_target = peak, .warmup_steps = options.first_step + options.warmup_steps});
}

}  // namespace

Factories schedule_classes() {
  return factories<CosineDecayDefinition, RestartsDefinition, RatedDecay<true>, RatedDecay<false>,
                   PolynomialDefinition, PiecewiseDefinition>();
}

Config to_config(const LearningRate& rate) {
  return rate.schedule ? serialize(ScheduleDefinition::family, *rate.schedule) : Config(rate.value);
}

void from_config(const Config& config, LearningRate& rate) {
  rate = config.is_object() ? LearningRate(deserialize<ScheduleDefinition>(config))
                            : LearningRate(config.as_double());
}

CosineDecay::CosineDecay(double initial_learning_rate, std::int64_t decay_steps,
                         const CosineDecayOptions& options)
    : LearningRate(CosineDecayDefinition(initial_learning_rate, decay_steps, options)) {}

CosineDecayRestarts::CosineDecayRestarts(double initial_learning_rate, std::int64_t first_decay_steps,
                                         const CosineDecayRestartsOptions& options)
    : LearningRate(RestartsDefinition(initial_learning_rate, first_decay_steps, options)) {}

ExponentialDecay::ExponentialDecay(double initial_learning_rate, std::int64_t decay_steps, double decay_rate,
                                   const DecayOptions& options)
    : LearningRate(RatedDecay<true>(initial_learning_rate, decay_steps, decay_rate, options)) {}

InverseTimeDecay::InverseTimeDecay(double initial_learning_rate, std::int64_t decay_steps, double decay_rate,
                                   const DecayOptions& options)
    : LearningRate(RatedDecay<false>(initial_learning_rate, decay_steps, decay_rate, options)) {}

PolynomialDecay::PolynomialDecay(double initial_learning_rate, std::int64_t decay_steps,
                                 const PolynomialDecayOptions& options)
    : LearningRate(PolynomialDefinition(initial_learning_rate, decay_steps, options)) {}

PiecewiseConstantDecay::PiecewiseConstantDecay(const std::vector<std::int64_t>& boundaries,
                                               const std::vector<double>& values)
    : LearningRate(PiecewiseDefinition({boundaries.begin(), boundaries.end()}, values)) {}

LinearScaling::LinearScaling(const LinearScalingOptions& options) : LearningRate(as_cosine_decay(options)) {}

}  // namespace octavo
