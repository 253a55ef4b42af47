#include "nn/host/host_layer.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "octavo/ops.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

thread_local FedResults* current_fed_results = nullptr;

/// Shapes are inferred with two batch sizes, so a size that follows the rows is found to be unknown.
Tensor placeholder_result(const HostLayer& layer, const Tensors& inputs) {
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  ir::Type type = layer.host_result_type(shapes);
  std::ranges::replace(type.shape, none, inputs[0].dim(0));
  return zeros(type.shape, type.dtype);
}

}  // namespace

Tensors HostLayer::call(const Tensors& inputs, const CallOptions& /*options*/) {
  if (const Trace* trace = Trace::current(); trace != nullptr && trace->infers_shapes)
    return {finish(placeholder_result(*this, inputs))};
  if (std::ranges::any_of(inputs, is_traced)) {
    const Tensor fed = FedResults::next_for(*this);
    if (!fed.defined()) {
      refuse(
          "it runs on the host, before the step, so it cannot be part of a function, a loop or another "
          "layer; put it straight into the model, or into the dataset");
    }
    return {finish(fed)};
  }
  std::vector<HostInput> given;
  for (const Tensor& input : inputs) given.push_back({input, input.dtype() == DType::string});
  return {finish(run_on_host(given))};
}

FedResults::FedResults() : outer_(std::exchange(current_fed_results, this)) {}

FedResults::~FedResults() { current_fed_results = outer_; }

void FedResults::add(const HostLayer& layer, Tensor result) {
  results_[&layer].all.push_back(std::move(result));
}

Tensor FedResults::next_for(const HostLayer& layer) {
  if (current_fed_results == nullptr || !current_fed_results->results_.contains(&layer)) return {};
  Results& results = current_fed_results->results_.at(&layer);
  return results.all[results.taken++ % results.all.size()];
}

}  // namespace octavo
