#include "nn/traced/recorded_graph.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/node_budget.h"
#include "nn/traced/node_kinds.h"
#include "nn/traced/replay.h"

namespace octavo {
namespace {

/// Values are numbered as they come: a loop's parameters, then its nodes' results, then its own.
class GraphReader {
 public:
  GraphReader(std::vector<RecordedValue>& values, const RecordedParts& parts)
      : values_(values), parts_(parts) {}

  RecordedBlock read_block(const Config& given, ValueNumbers parameters) {
    constexpr int most_depth = 8;
    if (depth_++ > most_depth) refuse("loops are nested deeper than the limit, {}", most_depth);
    RecordedBlock block{std::move(parameters), {}, {}};
    for (const Config& node : given["nodes"].as_list()) block.nodes.push_back(read_node(node));
    for (const Config& output : given["outputs"].as_list())
      block.outputs.push_back(number_of(output["value"]));
    --depth_;
    return block;
  }

  std::size_t number_of(const Config& given) const { return checked_index(given, values_.size(), "value"); }

 private:
  ValueNumbers add_values(const Config& given) {
    ValueNumbers numbers;
    for (const Config& value : given.as_list()) {
      numbers.push_back(values_.size());
      values_.push_back(read_recorded_value(value));
    }
    return numbers;
  }

  RecordedNode read_node(const Config& given) {
    constexpr std::size_t most_nodes = 100'000, most_gradients = 1000;  // each gradient walks the whole trace
    if (++node_count_ > most_nodes) refuse("the graph has more nodes than the limit, {}", most_nodes);
    if (given["kind"] == "gradients" && ++gradient_count_ > most_gradients)
      refuse("the graph takes more gradients than the limit, {}", most_gradients);
    RecordedNode node;
    node.line = given["line"].as_string();
    concerning(node.line, [&] {
      NodeContext context{.node = given, .parts = parts_};
      for (const Config& input : given["inputs"].as_list())
        context.is_batch.push_back(values_[node.inputs.emplace_back(number_of(input))].is_batch);
      if (!given["blocks"].is_null()) {
        for (const Config& block : given["blocks"].as_list())
          node.blocks.push_back(read_block(block, add_values(block["parameters"])));
      }
      node.results = add_values(given["results"]);
      context.gives_batch = !node.results.empty() && values_.back().is_batch;
      node.compute = computation_of(context);
    });
    return node;
  }

  std::vector<RecordedValue>& values_;
  const RecordedParts& parts_;
  std::size_t node_count_ = 0, gradient_count_ = 0;
  int depth_ = 0;
};

}  // namespace

void require_traced_format(const Config& traced) {
  if (traced["version"] != 1 && traced["version"] != 2)
    refuse("its traced code has format {}, which needs a newer Octavo", to_string(traced["version"]));
}

RecordedValue read_recorded_value(const Config& given) {
  RecordedValue value;
  from_config(given["dtype"], value.dtype);
  from_config(given["shape"], value.shape);
  value.is_batch = given["batch"] == true;
  if (value.is_batch && value.shape.empty()) refuse("a batch needs a first axis");
  return value;
}

std::size_t checked_index(const Config& given, std::size_t count, std::string_view what) {
  const std::int64_t index = given.as_int();
  if (index < 0 || std::cmp_greater_equal(index, count)) refuse("there is no {} {}", what, index);
  return index;
}

RecordedGraph::RecordedGraph(const Config& graph, const std::vector<bool>& is_batch,
                             const RecordedParts& parts) {
  ValueNumbers parameters;
  for (const bool batch : is_batch) {
    parameters.push_back(values_.size());
    values_.push_back({.is_batch = batch});
  }
  GraphReader reader(values_, parts);
  block_ = reader.read_block(graph, parameters);
  for (const Config& output : graph["outputs"].as_list())
    masks_.push_back(output["mask"].is_null() ? std::nullopt
                                              : std::optional(reader.number_of(output["mask"])));
}

Tensors RecordedGraph::replay(const Tensors& inputs) const {
  if (inputs.size() != block_.parameters.size())
    refuse("the traced code takes {} tensor(s), not {}", block_.parameters.size(), inputs.size());
  constexpr std::int64_t most_operations = 1'000'000;
  const ir::NodeBudget budget(most_operations);
  return staged([&](Trace& trace) {
    HeldValues arguments;
    for (std::size_t i = 0; i < inputs.size(); ++i) arguments.push_back({inputs[i], values_[i].is_batch});
    Replay replay(trace, values_, arguments);
    replay.run(block_, arguments);
    Tensors outputs;
    for (std::size_t i = 0; i < masks_.size(); ++i) {
      const Tensor mask = masks_[i] ? replay.as_recorded(*masks_[i]) : Tensor();
      outputs.push_back(with_mask(replay.as_recorded(block_.outputs[i]), mask));
    }
    return outputs;
  });
}

}  // namespace octavo
