#pragma once

#include <cstdint>
#include <string>

#include "octavo/config.h"
#include "octavo/variable.h"

#pragma GCC visibility push(default)
namespace octavo {

/// The way in which a result gets better.
enum class Direction : std::uint8_t { unknown, up, down };

/// A running result. Its variables are mirrored, so `update_state` must add what all replicas saw: see
/// `all_reduce` and `zero_padding_rows`. Deriving from MeanMetricDefinition takes care of both.
class MetricDefinition : public Configurable {
 public:
  static constexpr std::string_view family = "keras.metrics";

  /// `sample_weight` may be undefined.
  virtual void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) = 0;
  /// A scalar, or a vector, whose items are logged as "name[0]", "name[1]" and so on.
  virtual Tensor result() const = 0;
  /// Zeroes every variable.
  virtual void reset_state();
  /// For the callbacks whose mode is "auto".
  virtual Direction direction() const { return Direction::unknown; }

  const Variables& variables() const { return variables_; }

  std::string name;  ///< in the logs; by default, the class's name in snake case

 protected:
  /// A float32 variable that starts at zero.
  Variable add_variable(const std::string& variable_name, const Shape& shape = {});
  void describe_shared(Fields& fields) override;

 private:
  Variables variables_;
};

/// The weighted mean of one value per example. Steps that `y_pred` masks count for nothing.
class MeanMetricDefinition : public MetricDefinition {
 public:
  /// Any axes after the first are averaged.
  virtual Tensor values(const Tensor& y_true, const Tensor& y_pred) const = 0;

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override;
  Tensor result() const override;

 private:
  Variable total_ = add_variable("total"), count_ = add_variable("count");
};

/// A reference to a metric; copies share its state. It works inside and outside functions.
class Metric : public Handle<MetricDefinition> {
 public:
  using Handle::Handle;
  /// By Keras's name, which is also its name in the logs: "accuracy" (chosen from the shapes), that of a
  /// class in metrics.h, such as "auc" or "binary_accuracy", or any loss's.
  Metric(const std::string& name);
  Metric(const char* name) : Metric(std::string(name)) {}

  std::string name() const;
  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight = {}) const;
  Tensor result() const { return definition().result(); }
  void reset_state() const { definition().reset_state(); }

  /// For `compile` on a model with several outputs: this metric, for one of them alone.
  Metric on_output(const std::string& output_name) const;
  const std::string& output() const { return output_; }

 private:
  std::string output_;
};

}  // namespace octavo
#pragma GCC visibility pop
