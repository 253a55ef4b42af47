#include "octavo/constraints.h"

#include "nn/serialization.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

constexpr double epsilon = 1e-7;

/// Gives each of the weight's vectors the norm that `wanted` chooses.
struct NormConstraint : ConstraintDefinition, MinMaxNormOptions {
  explicit NormConstraint(const MinMaxNormOptions& options) : MinMaxNormOptions(options) {}
  void describe(Fields& field) override { field("axis", axis); }
  virtual Tensor wanted(const Tensor& norms) const = 0;
  Tensor project(const Tensor& weight) const override {
    const Tensor norms = sqrt(sum(square(weight), axis.items, true));
    return weight * (wanted(norms) / (epsilon + norms));
  }
};

struct MaxNormDefinition : NormConstraint {
  explicit MaxNormDefinition(const MinMaxNormOptions& options = {.max_value = 2}) : NormConstraint(options) {}
  std::string class_name() const override { return "MaxNorm"; }
  void describe(Fields& field) override {
    field("max_value", max_value);
    NormConstraint::describe(field);
  }
  Tensor wanted(const Tensor& norms) const override { return clip(norms, 0, max_value); }
};

struct UnitNormDefinition : NormConstraint {
  explicit UnitNormDefinition(const MinMaxNormOptions& options = {}) : NormConstraint(options) {}
  std::string class_name() const override { return "UnitNorm"; }
  Tensor wanted(const Tensor&) const override { return 1.0; }
};

struct MinMaxNormDefinition : NormConstraint {
  explicit MinMaxNormDefinition(const MinMaxNormOptions& options = {}) : NormConstraint(options) {}
  std::string class_name() const override { return "MinMaxNorm"; }
  void describe(Fields& field) override {
    field("min_value", min_value);
    field("max_value", max_value);
    field("rate", rate);
    NormConstraint::describe(field);
  }
  Tensor wanted(const Tensor& norms) const override {
    return rate * clip(norms, min_value, max_value) + (1 - rate) * norms;
  }
};

struct NonNegDefinition : ConstraintDefinition {
  std::string class_name() const override { return "NonNeg"; }
  Tensor project(const Tensor& weight) const override { return maximum(weight, 0); }
};

}  // namespace

Factories constraint_classes() {
  return factories<MaxNormDefinition, UnitNormDefinition, MinMaxNormDefinition, NonNegDefinition>();
}

Constraint::Constraint(const std::string& name) : Handle(make_by_name<ConstraintDefinition>(name)) {}

Config to_config(const std::optional<Constraint>& constraint) {
  return constraint ? serialize(*constraint) : Config();
}

void from_config(const Config& config, std::optional<Constraint>& constraint) {
  constraint.reset();
  if (!config.is_null()) constraint.emplace(deserialize<ConstraintDefinition>(config));
}

MaxNorm::MaxNorm(double max_value, const OneOrMore<std::int64_t>& axis)
    : Constraint(MaxNormDefinition({.max_value = max_value, .axis = axis})) {}
UnitNorm::UnitNorm(const OneOrMore<std::int64_t>& axis) : Constraint(UnitNormDefinition({.axis = axis})) {}
NonNeg::NonNeg() : Constraint(NonNegDefinition()) {}
MinMaxNorm::MinMaxNorm(const MinMaxNormOptions& options) : Constraint(MinMaxNormDefinition(options)) {}

}  // namespace octavo
