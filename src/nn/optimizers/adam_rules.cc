// Adam and the optimizers that descend from it, with Keras's formulas.

#include "base/fail.h"
#include "nn/optimizers/rule.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

void move_towards(const Variable& average, const Tensor& value, double beta) {
  average.assign_add((value - average) * (1 - beta));
}

/// Running averages of the gradient and of its size.
template <class Options>
struct TwoMoments : UpdateRule<Options> {
  using UpdateRule<Options>::UpdateRule;
  void describe(Fields& field) override {
    field("beta_1", this->options.beta_1);
    field("beta_2", this->options.beta_2);
    field("epsilon", this->options.epsilon);
  }
  SlotNames slot_names() const override { return {std::vector<std::string>{"momentum", "velocity"}}; }

  void update_moments(const Update& u) const {
    move_towards(u.slots[0], u.gradient, this->options.beta_1);
    move_towards(u.slots[1], square(u.gradient), this->options.beta_2);
  }
  /// The root of the unbiased second moment.
  Tensor deviation(const Update& u) const {
    return sqrt(u.slots[1] / (1 - power(this->options.beta_2, u.step))) + this->options.epsilon;
  }
};

template <class Options>
struct AdamDefinition : TwoMoments<Options> {
  using TwoMoments<Options>::TwoMoments;
  using TwoMoments<Options>::options;
  static constexpr bool always_decays = std::same_as<Options, AdamWOptions>;

  std::string class_name() const override { return always_decays ? "AdamW" : "Adam"; }
  void describe(Fields& field) override {
    TwoMoments<Options>::describe(field);
    field("amsgrad", options.amsgrad);
    if (always_decays && !this->weight_decay) refuse("AdamW needs a weight_decay");
  }
  SlotNames slot_names() const override {
    SlotNames names = TwoMoments<Options>::slot_names();
    if (options.amsgrad) names.push_back({"velocity_hat"});
    return names;
  }

  void update(const Update& u) const override {
    const Tensor rate =
        u.learning_rate * sqrt(1 - power(options.beta_2, u.step)) / (1 - power(options.beta_1, u.step));
    this->update_moments(u);
    if (options.amsgrad) u.slots[2].assign(maximum(u.slots[2], u.slots[1]));
    u.variable.assign_sub(u.slots[0] * rate / (sqrt(u.slots.back()) + options.epsilon));
  }
};

struct AdamaxDefinition : TwoMoments<AdamaxOptions> {
  using TwoMoments::TwoMoments;
  std::string class_name() const override { return "Adamax"; }
  SlotNames slot_names() const override { return {std::vector<std::string>{"momentum", "norm"}}; }

  void update(const Update& u) const override {
    const Variable &momentum = u.slots[0], &norm = u.slots[1];
    move_towards(momentum, u.gradient, options.beta_1);
    norm.assign(maximum(options.beta_2 * norm, abs(u.gradient)));
    const Tensor rate = u.learning_rate / (1 - power(options.beta_1, u.step));
    u.variable.assign_sub(rate * momentum / (norm + options.epsilon));
  }
};

struct NadamDefinition : TwoMoments<NadamOptions> {
  using TwoMoments::TwoMoments;
  std::string class_name() const override { return "Nadam"; }

  Tensor momentum_at(const Tensor& step) const { return options.beta_1 * (1 - 0.5 * power(0.96, step)); }
  /// The product of every step's momentum so far.
  std::vector<double> initial_scalars() const override { return {1}; }
  void update_scalars(const Variables& scalars, const Tensor& step) const override {
    scalars[0].assign(scalars[0] * momentum_at(step));
  }

  void update(const Update& u) const override {
    const Tensor now = momentum_at(u.step), next = momentum_at(u.step + 1), product = u.scalars[0];
    update_moments(u);
    const Tensor ahead =
        u.slots[0] * (next / (1 - product * next)) + u.gradient * ((1 - now) / (1 - product));
    u.variable.assign_sub(ahead * u.learning_rate / deviation(u));
  }
};

struct LambDefinition : TwoMoments<LambOptions> {
  using TwoMoments::TwoMoments;
  std::string class_name() const override { return "Lamb"; }

  void update(const Update& u) const override {
    update_moments(u);
    const Tensor change = u.slots[0] / (1 - power(options.beta_1, u.step)) / deviation(u);
    const Tensor own_norm = sqrt(sum(square(u.variable))), change_norm = sqrt(sum(square(change)));
    const Tensor trust = where(logical_and(own_norm > 0, change_norm > 0), own_norm / change_norm, 1);
    u.variable.assign_sub(trust * u.learning_rate * change);
  }
};

struct LionDefinition : UpdateRule<LionOptions> {
  using UpdateRule::UpdateRule;
  std::string class_name() const override { return "Lion"; }
  void describe(Fields& field) override {
    field("beta_1", options.beta_1);
    field("beta_2", options.beta_2);
  }
  SlotNames slot_names() const override { return {{"momentum"}}; }

  void update(const Update& u) const override {
    if (!(options.beta_1 > 0 && options.beta_1 <= 1))
      refuse("Lion's beta_1 must be above 0 and at most 1, not {}", options.beta_1);
    const auto blend = [&](double beta) { return u.slots[0] * beta + u.gradient * (1 - beta); };
    const Tensor direction = blend(options.beta_1);
    u.variable.assign_sub(u.learning_rate * where(direction > 0, 1, where(direction < 0, -1, direction)));
    u.slots[0].assign(blend(options.beta_2));
  }
};

}  // namespace

Factories adam_classes() {
  return factories<AdamDefinition<AdamOptions>, AdamDefinition<AdamWOptions>, AdamaxDefinition,
                   NadamDefinition, LambDefinition, LionDefinition>();
}

Adam::Adam(const AdamOptions& options) : Optimizer(AdamDefinition<AdamOptions>(options)) {}
AdamW::AdamW(const AdamWOptions& options) : Optimizer(AdamDefinition<AdamWOptions>(options)) {}
Adamax::Adamax(const AdamaxOptions& options) : Optimizer(AdamaxDefinition(options)) {}
Nadam::Nadam(const NadamOptions& options) : Optimizer(NadamDefinition(options)) {}
Lamb::Lamb(const LambOptions& options) : Optimizer(LambDefinition(options)) {}
Lion::Lion(const LionOptions& options) : Optimizer(LionDefinition(options)) {}

}  // namespace octavo
