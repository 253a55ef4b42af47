#include "nn/layers/common.h"

#include <map>

#include "base/fail.h"
#include "base/text.h"

namespace octavo {
namespace {

struct ActivationField {
  std::string& name;
};

Config to_config(const ActivationField& activation) { return activation.name; }

void from_config(const Config& config, ActivationField& activation) {
  const Config& name = config["class_name"] == "function" ? config["config"] : config;
  activation.name = name.is_null() ? "linear" : name.as_string();
  find_activation(activation.name);
}

}  // namespace

ActivationFunction find_activation(const std::string& name) {
  static const std::map<std::string, ActivationFunction> by_name{
      {"linear", [](const Tensor& x) { return x; }},
      {"relu", relu},
      {"elu", elu},
      {"sigmoid", sigmoid},
      {"tanh", tanh},
      // bfloat16 has too few digits for probabilities near 1.
      {"softmax", [](const Tensor& x) { return softmax(cast(x, float32)); }},
  };
  const auto found = by_name.find(name);
  if (found != by_name.end()) return found->second;
  std::vector<std::string> known;
  for (const auto& [key, function] : by_name) known.push_back(key);
  refuse("'{}' is not among the supported activations ({})", name, join(known));
}

void describe_activation(Fields& field, const std::string& key, std::string& name) {
  ActivationField activation{name};
  field(key, activation);
}

void describe_weight(Fields& field, const std::string& name, Initializer& initializer,
                     std::optional<Regularizer>& regularizer, std::optional<Constraint>& constraint) {
  field(name + "_initializer", initializer);
  field(name + "_regularizer", regularizer);
  field(name + "_constraint", constraint);
}

void require_positive(const std::string& option, std::int64_t value) {
  if (value < 1) refuse("{} must be positive, not {}", option, value);
}

void require_rank(const Shape& shape, std::int64_t rank, const std::string& layout) {
  if (std::ssize(shape) != rank) refuse("it takes {}, but was given shape {}", layout, to_string(shape));
}

}  // namespace octavo
