#pragma once

// Activations with options. A layer's `activation` also takes one that has no weights, spelled as in
// "LeakyReLU(negative_slope=0.1)".

#include <optional>
#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct ReLUOptions {
  std::optional<double> max_value{};
  double negative_slope = 0;
  double threshold = 0;
  std::string name{};
};
struct ReLU : Layer {
  explicit ReLU(const ReLUOptions& options = {});
};

struct LeakyReLU : Layer {
  explicit LeakyReLU(double negative_slope = 0.3, const LayerOptions& options = {});
};

struct ELU : Layer {
  explicit ELU(double alpha = 1, const LayerOptions& options = {});
};

struct PReLUOptions {
  Initializer alpha_initializer = "zeros";
  std::optional<Regularizer> alpha_regularizer{};
  std::optional<Constraint> alpha_constraint{};
  Axes shared_axes{};  ///< along these, all positions have one slope
  std::string name{};
};
struct PReLU : Layer {
  explicit PReLU(const PReLUOptions& options = {});
};

struct SoftmaxOptions {
  OneOrMore<std::int64_t> axis = -1;
  std::string name{};
};
/// Where a mask is false, the probability is zero. The mask must broadcast against the input.
struct Softmax : Layer {
  explicit Softmax(const SoftmaxOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
