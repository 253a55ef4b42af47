#pragma once

#include <array>

#include "nn/traced/recorded_graph.h"
#include "octavo/function.h"
#include "octavo/metric.h"

namespace octavo {

/// A model's `train_step` and `test_step` as Python ran them, with the losses, metrics and optimizers inside.
class RecordedSteps {
 public:
  RecordedSteps(const Config& steps, const RecordedParts& parts);

  /// `batch` is flat: the inputs, the targets and any weights. Each form of batch has a graph of its own.
  void run(bool training, const Tensors& batch) const;
  /// Each gives what the last step returned under its name.
  const std::vector<Metric>& logs(bool training) const { return mode(training).logs; }

  void reset_metrics() const { reset_(); }
  /// What the optimizer does when `fit` ends.
  void finalize_variable_values() const { finalize_(); }

  const std::int64_t input_count, target_count;

 private:
  struct Case {
    std::vector<RecordedValue> inputs;
    RecordedGraph graph;
  };
  struct Mode {
    std::vector<Case> cases;
    std::vector<Metric> logs;
  };
  static Mode read_mode(const Config& given, const RecordedParts& parts);
  const Mode& mode(bool training) const { return modes_[training ? 1 : 0]; }
  const Case& case_for(bool training, const Tensors& batch) const;

  std::array<Mode, 2> modes_;
  std::function<void()> reset_, finalize_;
};

}  // namespace octavo
