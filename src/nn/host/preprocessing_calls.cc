#include "nn/host/preprocessing_calls.h"

#include <algorithm>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/adaptable.h"
#include "nn/host/host_layer.h"
#include "nn/traced/recording.h"
#include "octavo/ops.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using detail::LayerCall;

class Flattener {
 public:
  /// Returns the network's outputs. Without `arguments`, its inputs stay as they are.
  Symbols add(const Network& network, const Symbols& arguments = {}) {
    std::map<const LayerCall*, Symbols> results;
    for (std::size_t i = 0; i < network.inputs.size(); ++i) {
      const Symbol& input = network.inputs[i];
      results[&input.call()] = arguments.empty() ? Symbols{input} : copy(input.call(), {arguments.at(i)});
    }
    const auto moved = [&](const Symbols& symbols) {
      Symbols flat;
      for (const Symbol& symbol : symbols) flat.push_back(results.at(&symbol.call()).at(symbol.index()));
      return flat;
    };
    for (const LayerCall* call : network.calls) {
      if (call->inputs.empty()) continue;
      const std::optional<Model> nested = Model::from_layer(call->layer);
      results[call] = nested && nested->inputs().size() <= call->inputs.size()
                          ? add(Network::of(*nested), moved(call->inputs))
                          : copy(*call, moved(call->inputs));
    }
    return moved(network.outputs);
  }

  SharedCalls calls;

 private:
  Symbols copy(LayerCall call, Symbols inputs) {
    call.inputs = std::move(inputs);
    const auto& made = calls.emplace_back(std::make_shared<const LayerCall>(std::move(call)));
    Symbols results;
    for (int i = 0; i < std::ssize(made->shapes); ++i) results.emplace_back(made, i);
    return results;
  }
};

bool has_host_layers(const Network& network) {
  return std::ranges::any_of(network.layers, [](const Layer& layer) {
    const std::optional<Model> nested = Model::from_layer(layer);
    return nested ? !Network::of(*nested).host_calls.empty() : as_host_layer(layer) != nullptr;
  });
}

bool is_random(const Layer& layer) {
  const std::string name = layer.class_name();
  return name.starts_with("Random") || name.starts_with("Gaussian") ||
         name.find("Dropout") != std::string::npos;
}

bool only_host_layers_read(const LayerCall& input, const SharedCalls& calls) {
  std::set<const LayerCall*> aliases{&input};
  bool is_read = false;
  for (const auto& call : calls) {
    if (std::ranges::none_of(call->inputs, [&](const Symbol& x) { return aliases.contains(&x.call()); }))
      continue;
    if (is_input_layer(call->layer)) {
      aliases.insert(call.get());
    } else if (as_host_layer(call->layer) != nullptr) {
      is_read = true;
    } else {
      return false;
    }
  }
  return is_read;
}

/// Integers keep their type, which may have more room than the input's.
Tensor as_input(const Tensor& values, const LayerCall& input) {
  Tensor rows = host_reshape(values, with_last_axis_as(values.shape(), input.shapes[0]));
  if (rows.dtype() == DType::string) return rows;
  const bool converts = is_floating(rows.dtype()) || is_floating(input.dtypes[0]);
  return converts && rows.dtype() != input.dtypes[0] ? cast(rows, input.dtypes[0]) : rows;
}

}  // namespace

SharedCalls flat_calls(const Network& network) {
  if (network.recording) return network.recording->preprocessing_calls;
  Flattener flattener;
  flattener.add(network);
  return std::move(flattener.calls);
}

void find_host_calls(Network& network) {
  network.host_calls.clear();
  network.host_inputs.clear();
  if (!network.recording && !has_host_layers(network)) return;
  const SharedCalls calls = flat_calls(network);
  for (const auto& call : calls) {
    if (as_host_layer(call->layer) == nullptr) continue;
    if (const std::optional<Layer> trained = trained_layer_before(*call)) {
      refuse("layer '{}' runs on the host, before the step, so it cannot follow '{}', which has weights",
             call->layer.name(), trained->name());
    }
    for (const LayerCall* earlier : calls_before(*call)) {
      if (!is_random(earlier->layer)) continue;
      refuse("layer '{}' runs on the host, before the step, so it cannot follow '{}', which is random",
             call->layer.name(), earlier->layer.name());
    }
    network.host_calls.push_back(call);
  }
  if (network.recording) return;  // the calls that it lacks may read any input
  for (std::size_t i = 0; i < network.inputs.size(); ++i) {
    const LayerCall& input = network.inputs[i].call();
    const auto is_input = [&](const Symbol& output) { return &output.call() == &input; };
    if (only_host_layers_read(input, calls) && std::ranges::none_of(network.outputs, is_input))
      network.host_inputs.insert(i);
  }
}

std::set<const LayerCall*> calls_before(const LayerCall& call) {
  std::set<const LayerCall*> found;
  for (std::vector<const LayerCall*> open{&call}; !open.empty();) {
    const LayerCall* next = open.back();
    open.pop_back();
    for (const Symbol& input : next->inputs) {
      if (found.insert(&input.call()).second) open.push_back(&input.call());
    }
  }
  return found;
}

std::optional<Layer> trained_layer_before(const LayerCall& call) {
  std::optional<Layer> first;
  for (const LayerCall* earlier : calls_before(call)) {
    const Layer& layer = earlier->layer;
    if (as_adaptable(layer) != nullptr || layer.weights().empty()) continue;
    if (!first || layer.name() < first->name()) first = layer;
  }
  return first;
}

PreprocessingPass::PreprocessingPass(const Network& network, const Tensors& inputs) {
  for (std::size_t i = 0; i < network.inputs.size(); ++i) {
    const LayerCall& input = network.inputs[i].call();
    network.check_input(i, inputs.at(i));
    results_[&input] = {as_input(inputs[i], input)};
  }
}

Tensor PreprocessingPass::value_of(const Symbol& symbol) {
  const LayerCall& call = symbol.call();
  if (!results_.contains(&call)) results_.emplace(&call, run(call));
  return results_.at(&call).at(symbol.index());
}

Tensor PreprocessingPass::host_result(const LayerCall& call) {
  if (const auto found = host_results_.find(&call); found != host_results_.end()) return found->second;
  std::vector<HostInput> inputs;
  for (const Symbol& input : call.inputs) inputs.push_back({value_of(input), input.dtype() == DType::string});
  const Tensor result = concerning("layer '" + call.layer.name() + "'",
                                   [&] { return as_host_layer(call.layer)->run_on_host(inputs); });
  return host_results_[&call] = result;
}

Tensors PreprocessingPass::run(const LayerCall& call) {
  if (const HostLayer* layer = as_host_layer(call.layer)) return {layer->finish(host_result(call))};
  if (is_input_layer(call.layer)) return {as_input(value_of(call.inputs.at(0)), call)};
  Tensors values;
  for (const Symbol& input : call.inputs) values.push_back(value_of(input));
  return call.run(values, /*training=*/false);
}

}  // namespace octavo
