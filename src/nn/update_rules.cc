// The built-in optimizers, with Keras's formulas.

#include "nn/factories.h"
#include "octavo/ops.h"
#include "octavo/optimizers.h"

namespace octavo {
namespace {

using SlotNames = std::vector<std::vector<std::string>>;

template <class Options>
struct WithOptions : OptimizerDefinition {
  explicit WithOptions(const Options& given = {}) : options(given) {
    learning_rate = given.learning_rate;
    weight_decay = given.weight_decay;
    clipnorm = given.clipnorm;
    clipvalue = given.clipvalue;
    global_clipnorm = given.global_clipnorm;
  }
  Options options;
};

struct SGDDefinition : WithOptions<SGDOptions> {
  using WithOptions::WithOptions;
  std::string class_name() const override { return "SGD"; }
  void describe(Fields& field) override {
    field("momentum", options.momentum);
    field("nesterov", options.nesterov);
  }
  SlotNames slot_names() const override {
    return options.momentum != 0 ? SlotNames{{"momentum"}} : SlotNames{};
  }

  void update(const Update& u) const override {
    Tensor change = u.gradient * -u.learning_rate;
    if (options.momentum != 0) {
      const Variable& momentum = u.slots[0];
      momentum.assign(momentum * options.momentum + change);
      change = options.nesterov ? momentum * options.momentum + change : momentum.value();
    }
    u.variable.assign_add(change);
  }
};

struct RMSpropDefinition : WithOptions<RMSpropOptions> {
  using WithOptions::WithOptions;
  std::string class_name() const override { return "RMSprop"; }
  void describe(Fields& field) override {
    field("rho", options.rho);
    field("momentum", options.momentum);
    field("epsilon", options.epsilon);
    field("centered", options.centered);
  }
  SlotNames slot_names() const override {
    SlotNames names{{"velocity"}};
    if (options.momentum > 0) names.push_back({"momentum"});
    if (options.centered) names.push_back({"average_gradient"});
    return names;
  }

  void update(const Update& u) const override {
    const auto average = [&](const Variable& slot, const Tensor& value) {
      slot.assign(options.rho * slot + (1 - options.rho) * value);
      return slot.value();
    };
    Tensor variance = average(u.slots[0], square(u.gradient));
    if (options.centered) variance = variance - square(average(u.slots.back(), u.gradient));
    Tensor change = u.learning_rate * u.gradient / sqrt(variance + options.epsilon);
    if (options.momentum > 0) {
      change = options.momentum * u.slots[1] + change;
      u.slots[1].assign(change);
    }
    u.variable.assign_sub(change);
  }
};

struct AdamDefinition : WithOptions<AdamOptions> {
  using WithOptions::WithOptions;
  std::string class_name() const override { return "Adam"; }
  void describe(Fields& field) override {
    field("beta_1", options.beta_1);
    field("beta_2", options.beta_2);
    field("epsilon", options.epsilon);
    field("amsgrad", options.amsgrad);
  }
  SlotNames slot_names() const override {
    SlotNames names{std::vector<std::string>{"momentum", "velocity"}};
    if (options.amsgrad) names.push_back({"velocity_hat"});
    return names;
  }

  void update(const Update& u) const override {
    const Variable &momentum = u.slots[0], &velocity = u.slots[1];
    const Tensor rate =
        u.learning_rate * sqrt(1 - power(options.beta_2, u.step)) / (1 - power(options.beta_1, u.step));
    momentum.assign_add((u.gradient - momentum) * (1 - options.beta_1));
    velocity.assign_add((square(u.gradient) - velocity) * (1 - options.beta_2));
    if (options.amsgrad) u.slots[2].assign(maximum(u.slots[2], velocity));
    u.variable.assign_sub(momentum * rate / (sqrt(u.slots.back()) + options.epsilon));
  }
};

}  // namespace

Factories optimizer_classes() { return factories<SGDDefinition, RMSpropDefinition, AdamDefinition>(); }

SGD::SGD(const SGDOptions& options) : Optimizer(SGDDefinition(options)) {}
RMSprop::RMSprop(const RMSpropOptions& options) : Optimizer(RMSpropDefinition(options)) {}
Adam::Adam(const AdamOptions& options) : Optimizer(AdamDefinition(options)) {}

}  // namespace octavo
