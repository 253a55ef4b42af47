#pragma once

#include <string>

#include "octavo/config.h"

#pragma GCC visibility push(default)
namespace octavo {

class RegularizerDefinition : public Configurable {
 public:
  static constexpr std::string_view family = "keras.regularizers";
  /// A scalar, from a float32 tensor.
  virtual Tensor penalty(const Tensor& x) const = 0;
};

/// A penalty on a weight, or on a layer's outputs, that is added to the loss.
class Regularizer : public Handle<RegularizerDefinition> {
 public:
  using Handle::Handle;
  /// By Keras's name: "l1", "l2", "l1_l2" or "orthogonal_regularizer".
  Regularizer(const std::string& name);
  Regularizer(const char* name) : Regularizer(std::string(name)) {}

  Tensor operator()(const Tensor& x) const;
};

Config to_config(const std::optional<Regularizer>& regularizer);
void from_config(const Config& config, std::optional<Regularizer>& regularizer);

struct L1 : Regularizer {
  explicit L1(double l1 = 0.01);
};
struct L2 : Regularizer {
  explicit L2(double l2 = 0.01);
};
struct L1L2 : Regularizer {
  L1L2(double l1, double l2);
};

struct OrthogonalRegularizerOptions {
  double factor = 0.01;
  std::string mode = "rows";  ///< or "columns"
};
struct OrthogonalRegularizer : Regularizer {
  explicit OrthogonalRegularizer(const OrthogonalRegularizerOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
