#include "nn/network.h"

#include <algorithm>
#include <map>

#include "base/axes.h"
#include "base/fail.h"
#include "base/text.h"
#include "nn/host/preprocessing_calls.h"
#include "nn/host/strings.h"
#include "nn/padded_steps.h"
#include "nn/stateful.h"
#include "octavo/ops.h"
#include "tensor/access.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using detail::LayerCall;

/// A depth-first walk back from the outputs.
struct Walk {
  void visit(const LayerCall& call) {
    if (!seen.insert(&call).second) return;
    if (known_layers.insert(&call.layer.definition()).second) layers.push_back(call.layer);
    for (const Symbol& input : call.inputs) visit(input.call());
    calls.push_back(&call);
  }

  /// Keras lists layers by their distance from the outputs, furthest first, and names the folders of a
  /// weights file in that order.
  void sort_layers() {
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      met.try_emplace(*call, met.size());
      for (const Symbol& input : (*call)->inputs) met.try_emplace(&input.call(), met.size());
      int& of_layer = depth[&(*call)->layer.definition()];
      of_layer = std::max(of_layer, depth[*call]);
      depth[*call] = of_layer;
      for (const Symbol& input : (*call)->inputs)
        depth[&input.call()] = std::max(depth[&input.call()], of_layer + 1);
    }
    std::ranges::stable_sort(layers, std::greater{},
                             [&](const Layer& layer) { return depth[&layer.definition()]; });
  }

  /// Keras runs the calls by their depth, and those of one depth in the order in which it met them.
  std::set<std::pair<const LayerCall*, std::size_t>> unmasked_inputs() {
    std::vector<const LayerCall*> in_keras_order = calls;
    std::ranges::sort(in_keras_order, {},
                      [&](const LayerCall* call) { return std::pair(-depth[call], met[call]); });
    std::set<std::pair<const LayerCall*, std::size_t>> erased, unmasked;
    for (const LayerCall* call : in_keras_order) {
      for (std::size_t i = 0; i < call->inputs.size(); ++i) {
        if (erased.contains({&call->inputs[i].call(), call->inputs[i].index()})) unmasked.emplace(call, i);
      }
      if (!call->erases_masks()) continue;
      for (const Symbol& input : call->inputs) erased.emplace(&input.call(), input.index());
    }
    return unmasked;
  }

  std::map<const void*, int> depth;  // of calls and of layers
  std::map<const LayerCall*, std::size_t> met;
  std::set<const void*> seen, known_layers;
  std::vector<const LayerCall*> calls;
  std::vector<Layer> layers;
};

}  // namespace

std::string folder_stem(const Layer& layer) {
  return layer.class_name() == "GroupQueryAttention" ? "grouped_query_attention"
                                                     : snake_case(layer.class_name());
}

void Network::wire(const Symbols& new_inputs, const Symbols& new_outputs) {
  if (new_inputs.empty() || new_outputs.empty()) refuse("a model needs at least one input and one output");
  Walk walk;
  for (const Symbol& symbol : new_outputs) walk.visit(symbol.call());
  std::set<const LayerCall*> given;
  for (const Symbol& input : new_inputs) {
    const std::string& name = input.call().layer.name();
    if (!input.call().inputs.empty())
      refuse("a model's inputs must be Inputs, but one is the output of '{}'", name);
    if (!given.insert(&input.call()).second) refuse("input '{}' is listed twice", name);
    walk.visit(input.call());
  }
  for (const LayerCall* call : walk.calls) {
    if (call->inputs.empty() && !given.contains(call)) {
      refuse("the outputs depend on '{}', which is not among the model's inputs", call->layer.name());
    }
  }
  for (const Symbol& output : new_outputs) {
    if (output.dtype() == DType::string)
      refuse("the output '{}' is strings, but a model's outputs must be numbers", output.call().layer.name());
  }
  walk.sort_layers();
  std::set<std::string> names;
  for (const Layer& layer : walk.layers) {
    if (!names.insert(layer.name()).second)
      refuse("two layers are named '{}'; give one another name", layer.name());
  }
  bind_states(walk.layers, new_inputs);

  inputs = new_inputs;
  outputs = new_outputs;
  calls = walk.calls;
  unmasked_inputs = walk.unmasked_inputs();
  nodes = layers = walk.layers;
  std::erase_if(layers, is_operation);
  LayerInternals::forget_layers(*this);
  std::map<std::string, int> counts;
  for (const Layer& layer : layers) {
    const std::string stem = folder_stem(layer);
    const int count = counts[stem]++;
    add_layer(count == 0 ? "layers/" + stem : fmt::format("layers/{}_{}", stem, count), layer);
  }
  find_host_calls(*this);
}

void Network::check_input(std::size_t input, const Tensor& given) const {
  conformed_shape(input, given.shape());
  const bool is_text = given.dtype() == DType::string, takes_text = inputs[input].dtype() == DType::string;
  if (is_text == takes_text || (is_text && host_inputs.contains(input))) return;
  refuse("input '{}' takes {}, but the data is {}", inputs[input].call().layer.name(),
         takes_text ? "strings" : "numbers", is_text ? "strings" : to_string(given.dtype()));
}

Shape Network::conformed_shape(std::size_t input, const Shape& given) const {
  const Shape& expected = inputs[input].shape();
  Shape shape = with_last_axis_as(given, expected);
  if (!fits_shape(shape, expected)) {
    refuse("input '{}' takes shape {}, but the data has shape {}", inputs[input].call().layer.name(),
           to_string(expected), to_string(given));
  }
  return shape;
}

Tensors Network::call(const Tensors& arguments, const CallOptions& options) {
  std::map<const LayerCall*, Tensors> results;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& given = arguments[i];
    if (!is_traced(given)) check_input(i, given);
    const Shape shape = conformed_shape(i, given.shape());
    const Tensor rows = given.dtype() == DType::string
                            ? host_reshape(given, shape)
                            : cast(reshape(given, shape), traced_dtype(inputs[i].dtype()));
    results[&inputs[i].call()] = {with_mask(rows, mask_of(given))};
  }
  const auto values_of = [&](const Symbols& symbols) {
    Tensors values;
    for (const Symbol& symbol : symbols) values.push_back(results.at(&symbol.call()).at(symbol.index()));
    return values;
  };
  for (const LayerCall* call : calls) {
    Tensors values = values_of(call->inputs);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (unmasked_inputs.contains({call, i})) values[i] = with_mask(values[i], {});
    }
    if (!values.empty()) results[call] = PaddedSteps::run(*call, values, options.training);
  }
  return values_of(outputs);
}

}  // namespace octavo
