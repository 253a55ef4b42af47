#pragma once

// Metrics of distance. An empty `name` stands for the class's, in snake case.

#include <optional>
#include <string>

#include "octavo/losses.h"
#include "octavo/metric.h"

#pragma GCC visibility push(default)
namespace octavo {

/// The mean of a loss's values, with that loss's options. By default it takes the name of its function.
struct MeanMetricWrapper : Metric {
  explicit MeanMetricWrapper(const Loss& loss, const std::string& name = "");
};

struct RootMeanSquaredError : Metric {
  explicit RootMeanSquaredError(const std::string& name = "");
};

struct R2ScoreOptions {
  /// Or "variance_weighted_average", or nothing for a score per column.
  std::optional<std::string> class_aggregation = "uniform_average";
  std::int64_t num_regressors = 0;  ///< for the adjusted score
  std::string name{};
};
struct R2Score : Metric {
  explicit R2Score(const R2ScoreOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
