#pragma once

#include <string>

#include "octavo/config.h"

#pragma GCC visibility push(default)
namespace octavo {

class ConstraintDefinition : public Configurable {
 public:
  static constexpr std::string_view family = "keras.constraints";
  virtual Tensor project(const Tensor& weight) const = 0;
};

/// Brings a weight back into bounds after each of an optimizer's updates.
class Constraint : public Handle<ConstraintDefinition> {
 public:
  using Handle::Handle;
  /// By Keras's name: "max_norm", "min_max_norm", "non_neg" or "unit_norm".
  Constraint(const std::string& name);
  Constraint(const char* name) : Constraint(std::string(name)) {}

  Tensor operator()(const Tensor& weight) const { return definition().project(weight); }
};

Config to_config(const std::optional<Constraint>& constraint);
void from_config(const Config& config, std::optional<Constraint>& constraint);

// Norms are taken over `axis`.
struct MaxNorm : Constraint {
  explicit MaxNorm(double max_value = 2, const OneOrMore<std::int64_t>& axis = 0);
};
struct UnitNorm : Constraint {
  explicit UnitNorm(const OneOrMore<std::int64_t>& axis = 0);
};
struct NonNeg : Constraint {
  NonNeg();
};

struct MinMaxNormOptions {
  double min_value = 0;
  double max_value = 1;
  double rate = 1;
  OneOrMore<std::int64_t> axis = 0;
};
struct MinMaxNorm : Constraint {
  explicit MinMaxNorm(const MinMaxNormOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
