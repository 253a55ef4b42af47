#pragma once

#include <memory>

#include "nn/factories.h"
#include "octavo/metric.h"

namespace octavo {

/// A metric that is a function of running sums, whose shapes the first batch settles.
class TallyDefinition : public MetricDefinition {
 public:
  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) final;
  /// Zero before any update.
  Tensor result() const final;

 protected:
  /// This replica's sums over its real rows: see `row_weights`.
  virtual Tensors tally(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) const = 0;
  virtual Tensor score(const Tensors& sums) const = 0;

 private:
  std::shared_ptr<Variables> sums_ = std::make_shared<Variables>();  // traces may outlive the metric
};

/// A weight for each of the values, which is zero in padding rows. `sample_weight` may be undefined.
Tensor row_weights(const Tensor& sample_weight, const Tensor& values);

/// The sum of the weights in each bin. Bins out of range are dropped.
Tensor histogram(const Tensor& bins, const Tensor& weights, std::int64_t bin_count);

template <class Definition>
Definition named(Definition definition, const std::string& name) {
  static_cast<MetricDefinition&>(definition).name = name;
  return definition;
}

// The built-in classes, file by file.
Factories mean_metric_classes();
Factories confusion_metric_classes();
Factories score_metric_classes();

}  // namespace octavo
