#pragma once

#include <mutex>

#include "distribute/steps.h"
#include "nn/step_lengths.h"

namespace octavo {

/// Keeps the sizes that are compiled for few. The first ones to come stay as they are, since most programs
/// have no others. The rest are rounded up, by half at most.
class FewSizes {
 public:
  /// Nothing if the size stays as it is.
  std::optional<std::int64_t> rounded(std::int64_t size);

 private:
  std::mutex mutex_;
  Ints exact_;
};

/// Runs a model's prediction step on batches of any shape, and pads them where that saves compilations.
/// Any number of threads may use it.
class Predictor {
 public:
  Predictor(const Network& network, detail::FunctionState& step);

  /// For arrays with so many rows. It may be larger than `wanted` if one batch holds them all.
  std::int64_t batch_size_for(std::int64_t rows, std::int64_t wanted);
  /// Whether the step is compiled for this one input's own length.
  bool keeps_length_of(const Tensor& x);

  /// Whether the launches so far have left nothing for later ones, such as a state or a count of draws.
  bool keeps_no_state() const { return !step_.has_effects(); }

  struct Launch {
    Batch batch;
    std::vector<PerReplica> outputs{};
    Ints lengths{};  // empty unless the sequences were padded
  };
  Launch launch(const Replicas& replicas, Batch batch);
  /// On the host, without any padding.
  Tensors outputs_of(const Launch& launch) const;

 private:
  /// Where a source's sequences are in a step's batch.
  std::optional<std::size_t> place_of(const detail::LayerCall& source, const Batch& batch) const;
  /// Gives the real lengths, or none if it leaves the batch as it is.
  Ints pad_sequences(Batch& batch);
  detail::FunctionState& padded_step();

  const Network& network_;
  detail::FunctionState& step_;
  const bool is_stateful_;
  const std::optional<StepLengths> lengths_;
  FewSizes batch_sizes_;
  std::vector<FewSizes> sequence_sizes_;  // for each length
};

}  // namespace octavo
