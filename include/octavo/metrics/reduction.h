// Metrics of whatever values they are given, where a scalar counts once on each replica. An empty `name`
// stands for the class's, in snake case.
#pragma once

#include <string>

#include "octavo/metric.h"

#pragma GCC visibility push(default)
namespace octavo {

struct Mean : Metric {
  explicit Mean(const std::string& name = "");
  void update_state(const Tensor& values, const Tensor& sample_weight = {}) const;
};

struct Sum : Metric {
  explicit Sum(const std::string& name = "");
  void update_state(const Tensor& values, const Tensor& sample_weight = {}) const;
};

}  // namespace octavo
#pragma GCC visibility pop
