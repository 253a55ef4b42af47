#include "ir/graph.h"

#include <fmt/core.h>

#include "base/fail.h"
#include "base/text.h"
#include "ir/node_budget.h"
#include "ir/ops.h"

namespace octavo::ir {
namespace {

std::string text_of(const Values& values) {
  std::string text;
  for (const Value value : values) text += fmt::format(" %{}.{}", value.node->id, value.index);
  return text;
}

}  // namespace

const Type& Value::type() const { return node->types[index]; }
Graph& Value::graph() const { return *node->graph; }

bool Earlier::operator()(Value a, Value b) const {
  return a.node->id != b.node->id ? a.node->id < b.node->id : a.index < b.index;
}

Values Node::results() const {
  Values values;
  for (int i = 0; i < std::ssize(types); ++i) values.push_back(result(i));
  return values;
}

Values Graph::add(const Op& op, Values inputs, Attributes attributes) {
  for (const Value input : inputs) {
    if (!input || input.node->graph != this) fail("{}: an operand is not part of this graph", op.name);
  }
  NodeBudget::count_node();
  const Types operands = types_of(inputs);
  Types types;
  try {
    expect(std::ssize(operands) >= op.operands.least && std::ssize(operands) <= op.operands.most,
           "another number of operands");
    types = op.infer(operands, attributes);
  } catch (const InvalidInput& error) {
    std::vector<std::string> shown;
    for (const Type& operand : operands) shown.push_back(to_string(operand));
    refuse("{} of {}: {}", op.name, join(shown), error.what());
  }
  nodes_.push_back({this, static_cast<int>(nodes_.size()), &op, std::move(inputs), std::move(attributes),
                    std::move(types), scope});
  return nodes_.back().results();
}

Value Graph::add_parameter(const Type& type) {
  return parameters.emplace_back(add(parameter_op, {}, {type.dtype, type.shape})[0]);
}

Values Graph::add_parameters(const Types& types) {
  Values added;
  for (const Type& type : types) added.push_back(add_parameter(type));
  return added;
}

void Graph::reconnect(const Node& node, Value operand) {
  const bool fits = node.graph == this && operand.node->graph == this && operand.node->id < node.id &&
                    types_of(node.inputs) == Types{operand.type()};
  if (!fits) fail("{}: it cannot take that operand", node.op->name);
  nodes_[node.id].inputs = {operand};
}

Types types_of(const Values& values) {
  Types types;
  for (const Value value : values) types.push_back(value.type());
  return types;
}

std::string to_string(const Node& node) {
  return std::string(node.op->name) + text_of(node.inputs) + to_string(node.attributes);
}

std::string to_string(const Graph& graph) {
  std::string text = "parameters" + text_of(graph.parameters) + "\n";
  for (const Node& node : graph.nodes()) text += fmt::format("%{} = {}\n", node.id, to_string(node));
  return text + "results" + text_of(graph.results) + "\n";
}

}  // namespace octavo::ir
