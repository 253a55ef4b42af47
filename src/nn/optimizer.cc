// What all optimizers share: their state, clipping, weight decay and the sum over replicas.

#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "nn/serialization.h"
#include "octavo/ops.h"
#include "octavo/optimizers.h"
#include "octavo/replica.h"
#include "tensor/function_state.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

Tensors clipped(Tensors gradients, const OptimizerDefinition& options) {
  const auto is_set = [](const std::optional<double>& limit) { return limit.value_or(0) > 0; };
  const auto shrink = [](const Tensor& squared_norm, double limit) {
    return limit / maximum(sqrt(squared_norm), limit);
  };
  if (is_set(options.clipnorm) + is_set(options.global_clipnorm) + is_set(options.clipvalue) > 1) {
    refuse("an optimizer takes only one of clipnorm, global_clipnorm and clipvalue");
  }
  if (is_set(options.clipnorm)) {
    for (Tensor& gradient : gradients) gradient = gradient * shrink(sum(square(gradient)), *options.clipnorm);
  } else if (is_set(options.global_clipnorm)) {
    Tensor total = 0.0;
    for (const Tensor& gradient : gradients) total = total + sum(square(gradient));
    const Tensor factor = shrink(total, *options.global_clipnorm);
    for (Tensor& gradient : gradients) gradient = gradient * factor;
  } else if (is_set(options.clipvalue)) {
    for (Tensor& gradient : gradients) gradient = clip(gradient, -*options.clipvalue, *options.clipvalue);
  }
  return gradients;
}

double checked_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0)
    refuse("the learning rate must be a number of at least 0, not {}", rate);
  return rate;
}

Variable filled(DType dtype, const Shape& shape, double value, const std::string& name) {
  return {dtype, shape, [=] { return full(shape, value, dtype); }, {.name = name, .trainable = false}};
}

}  // namespace

struct OptimizerDefinition::State {
  struct Slots {
    Variable owner;  // kept alive, since its address is the key
    Variables values;
  };

  Variable iterations, learning_rate;
  std::map<const detail::VariableState*, Slots> slots{};
  bool built = false;
};

OptimizerDefinition::State& OptimizerDefinition::state() {
  if (!state_) {
    state_ = std::make_shared<State>(
        State{filled(int32, {}, 0, "iteration"),
              filled(float32, {}, checked_rate(learning_rate.value), "learning_rate")});
  }
  return *state_;
}

void OptimizerDefinition::describe_shared(Fields& field) {
  if (name.empty()) name = lowercase(class_name());
  field("name", name);
  field("learning_rate", learning_rate);
  field("weight_decay", weight_decay);
  field("clipnorm", clipnorm);
  field("global_clipnorm", global_clipnorm);
  field("clipvalue", clipvalue);
  field.ignore("ema_momentum");  // it matters only with use_ema, which is refused
}

Optimizer::Optimizer(const std::string& name) : Handle(make_by_name<OptimizerDefinition>(name)) {}

Variable Optimizer::iterations() const { return definition().state().iterations; }
bool Optimizer::built() const { return definition().state().built; }

Tensor Optimizer::learning_rate() const {
  const auto& schedule = definition().learning_rate.schedule;
  if (Trace* trace = Trace::current()) {
    trace->assume([rule = shared(), schedule] { return rule->learning_rate.schedule == schedule; });
  }
  return schedule ? cast(schedule->rate(cast(iterations(), float32)), float32)
                  : definition().state().learning_rate.value();
}

void Optimizer::set_learning_rate(const LearningRate& rate) const {
  definition().state().learning_rate.assign(checked_rate(rate.value));
  if (rate.schedule != definition().learning_rate.schedule) settings_changed();
  definition().learning_rate = rate;
}

void Optimizer::build(const Variables& variables) const {
  OptimizerDefinition::State& state = definition().state();
  state.built = true;
  for (const Variable& variable : variables) {
    OptimizerDefinition::State::Slots& slots = state.slots[&Access::state(variable)];
    if (slots.owner.defined()) continue;
    slots.owner = variable;
    for (const std::vector<std::string>& group : definition().slot_names()) {
      for (const std::string& name : group)
        slots.values.push_back(filled(variable.dtype(), variable.shape(), 0, variable.name() + "/" + name));
    }
  }
}

Variables Optimizer::variables(const Variables& trained) const {
  OptimizerDefinition::State& state = definition().state();
  Variables all{state.iterations};
  if (!definition().learning_rate.schedule) all.push_back(state.learning_rate);
  if (!state.built) return all;
  build(trained);
  std::int64_t first = 0;
  for (const std::vector<std::string>& group : definition().slot_names()) {
    for (const Variable& variable : trained) {
      all = ir::joined(std::move(all),
                       ir::part(state.slots.at(&Access::state(variable)).values, first, std::ssize(group)));
    }
    first += std::ssize(group);
  }
  return all;
}

void Optimizer::apply(const Tensors& gradients, const Variables& variables) const {
  if (gradients.size() != variables.size()) {
    refuse("the optimizer was given {} gradients for {} variables", gradients.size(), variables.size());
  }
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (gradients[i].shape() == variables[i].shape()) continue;
    refuse("variable '{}' has shape {}, but its gradient has {}", variables[i].name(),
           to_string(variables[i].shape()), to_string(gradients[i].shape()));
  }
  build(variables);
  staged([&](Trace&) {
    const NameScope scope("optimizer");
    OptimizerDefinition& rule = definition();
    const Tensors totals = clipped(all_reduce(gradients), rule);
    const Tensor rate = learning_rate(), step = cast(iterations() + 1, float32);
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const Variable& variable = variables[i];
      if (rule.weight_decay) variable.assign_sub(variable * (rate * *rule.weight_decay));
      rule.update({variable, rule.state().slots.at(&Access::state(variable)).values, totals[i], rate, step});
      if (const auto& constraint = Access::state(variable).options.constraint)
        variable.assign(constraint(variable));
    }
    iterations().assign_add(1);
    return Tensors{};
  });
}

}  // namespace octavo
