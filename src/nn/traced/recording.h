#pragma once

#include "nn/network.h"
#include "nn/traced/recorded_steps.h"
#include "octavo/optimizers.h"

namespace octavo {

/// What a model with Python code has beyond its layers.
struct Recording {
  Config traced, keras_config;  // both are saved as they came
  RecordedParts parts{};
  SharedCalls preprocessing_calls{};  // see recorded_preprocessing.h
  /// The variables that are not weights, such as those of a step's optimizers and metrics.
  std::vector<SavedWeight> state{};
  /// Keras saves some weights merged, as with LoRA. The graph gives a value for each path.
  std::vector<std::string> derived_paths{};
  std::optional<RecordedGraph> derived{};

  std::optional<RecordedSteps> steps{};
  std::optional<Optimizer> optimizer{};  // of those steps
};

}  // namespace octavo
