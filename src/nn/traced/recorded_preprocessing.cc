#include "nn/traced/recorded_preprocessing.h"

#include <algorithm>

#include "base/fail.h"
#include "nn/adaptable.h"
#include "nn/host/host_layer.h"
#include "nn/operations/operation.h"
#include "nn/traced/recorded_size.h"

namespace octavo {
namespace {

/// A loop's parameters and its nodes' results have their numbers before its own results.
std::size_t inner_value_count(const Config& node) {
  if (node["blocks"].is_null()) return 0;
  std::size_t count = 0;
  for (const Config& block : node["blocks"].as_list()) {
    count += block["parameters"].as_list().size();
    for (const Config& inner : block["nodes"].as_list())
      count += inner_value_count(inner) + inner["results"].as_list().size();
  }
  return count;
}

/// Nothing for a node that only a replay can run.
std::optional<Layer> plain_layer_of(const Config& node, const RecordedParts& parts) {
  if (node["whole"] == true || has_sizes(node["arguments"]) || has_sizes(node["options"]))
    return std::nullopt;
  if (node["kind"] == "operation")
    return make_operation(find_operation(node["class_name"].as_string()), node["options"]);
  if (node["kind"] != "layer" || (node["lent"].is_list() && !node["lent"].as_list().empty()))
    return std::nullopt;
  const Layer& layer = parts.layers.at(node["layer"].as_int());
  return layer.weights().empty() || as_adaptable(layer) != nullptr ? std::optional(layer) : std::nullopt;
}

}  // namespace

SharedCalls recorded_preprocessing(const Config& graph, const Symbols& inputs, const RecordedParts& parts) {
  std::vector<std::optional<Symbol>> values(inputs.begin(), inputs.end());
  SharedCalls calls;
  for (const Config& node : graph["nodes"].as_list()) {
    const Config::List &operands = node["inputs"].as_list(), &results = node["results"].as_list();
    const auto is_known = [&](const Config& operand) { return values.at(operand.as_int()).has_value(); };
    const std::optional<Layer> layer = !operands.empty() && std::ranges::all_of(operands, is_known)
                                           ? plain_layer_of(node, parts)
                                           : std::nullopt;
    if (!layer) {
      if (node["kind"] == "layer" && as_host_layer(parts.layers.at(node["layer"].as_int())) != nullptr) {
        refuse(
            "{}: layer '{}' runs on the host, before the step, so only Keras's own layers and plain "
            "operations may come between it and the model's inputs",
            node["line"].as_string(), parts.layers[node["layer"].as_int()].name());
      }
      values.resize(values.size() + inner_value_count(node) + results.size());
      continue;
    }
    const auto call =
        std::make_shared<detail::LayerCall>(detail::LayerCall{*layer, {}, {}, {}, node["arguments"]});
    for (const Config& operand : operands) call->inputs.push_back(*values[operand.as_int()]);
    for (const Config& result : results) {
      const RecordedValue type = read_recorded_value(result);
      values.emplace_back(Symbol(call, static_cast<int>(call->shapes.size())));
      call->dtypes.push_back(type.dtype);
      call->shapes.push_back(type.shape);
    }
    calls.push_back(call);
  }
  return calls;
}

}  // namespace octavo
