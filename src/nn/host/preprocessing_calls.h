#pragma once

// The front of a model, which can run before training: from its inputs up to the first layers with weights.

#include <map>

#include "nn/network.h"

namespace octavo {

/// Copies of a model's calls in their order, with those of nested models in place of the call of each. The
/// input of a nested model becomes a call of its InputLayer.
SharedCalls flat_calls(const Network& network);

/// Finds the calls of the model's host layers, and the inputs that only they read.
void find_host_calls(Network& network);

/// The first layer on the way to the call whose weights training may change, if there is one.
std::optional<Layer> trained_layer_before(const detail::LayerCall& call);
/// All the calls that this one depends on.
std::set<const detail::LayerCall*> calls_before(const detail::LayerCall& call);

/// Computes what is asked of a model's flat calls for one batch, on the host, each call once.
class PreprocessingPass {
 public:
  PreprocessingPass(const Network& network, const Tensors& inputs);

  Tensor value_of(const Symbol& symbol);
  /// The first half of a host layer's call.
  Tensor host_result(const detail::LayerCall& call);

 private:
  Tensors run(const detail::LayerCall& call);

  std::map<const detail::LayerCall*, Tensors> results_;
  std::map<const detail::LayerCall*, Tensor> host_results_;
};

}  // namespace octavo
