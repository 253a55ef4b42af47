#pragma once

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct BatchNormalizationOptions {
  std::int64_t axis = -1;
  double momentum = 0.99;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = "zeros";
  Initializer gamma_initializer = "ones";
  Initializer moving_mean_initializer = "zeros";
  Initializer moving_variance_initializer = "ones";
  std::optional<Regularizer> beta_regularizer{}, gamma_regularizer{};
  std::optional<Constraint> beta_constraint{}, gamma_constraint{};
  std::string name{};
};
/// Its statistics cover the real rows of the global batch, on all replicas.
struct BatchNormalization : Layer {
  explicit BatchNormalization(const BatchNormalizationOptions& options = {});
};

struct LayerNormalizationOptions {
  OneOrMore<std::int64_t> axis = -1;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = "zeros";
  Initializer gamma_initializer = "ones";
  std::optional<Regularizer> beta_regularizer{}, gamma_regularizer{};
  std::optional<Constraint> beta_constraint{}, gamma_constraint{};
  std::string name{};
};
struct LayerNormalization : Layer {
  explicit LayerNormalization(const LayerNormalizationOptions& options = {});
};
/// With -1 groups, each channel is one.
struct GroupNormalization : Layer {
  explicit GroupNormalization(std::int64_t groups = 32, const LayerNormalizationOptions& options = {});
};

struct RMSNormalizationOptions {
  OneOrMore<std::int64_t> axis = -1;
  double epsilon = 1e-6;
  std::string name{};
};
struct RMSNormalization : Layer {
  explicit RMSNormalization(const RMSNormalizationOptions& options = {});
};

struct UnitNormalizationOptions {
  OneOrMore<std::int64_t> axis = -1;
  std::string name{};
};
struct UnitNormalization : Layer {
  explicit UnitNormalization(const UnitNormalizationOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
