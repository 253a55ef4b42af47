#pragma once

#include <deque>
#include <string>
#include <type_traits>

#include "ir/op.h"

namespace octavo::ir {

struct Node {
  Graph* graph = nullptr;
  int id = 0;  // its position in the graph
  const Op* op = nullptr;
  Values inputs;
  Attributes attributes;
  Types types;
  std::string scope;  // the layer that made it, for profiles and compiler messages

  bool is(const Op& other) const { return op == &other; }
  bool has(Trait trait) const { return op->traits.has(trait); }
  /// Its attributes if it is of that op, and otherwise null.
  template <class A>
  const A* as(const OpWith<A>& other) const {
    return is(other) ? &attributes.get<A>() : nullptr;
  }

  Value result(int index = 0) const { return {this, index}; }
  Values results() const;
};

/// A pure function in static single assignment form. Nodes are in topological order and never move.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Appends a node after checking its operands, and returns its results.
  Values add(const Op& op, Values inputs, Attributes attributes);
  template <class A>
  Values add(const OpWith<A>& op, Values inputs, std::type_identity_t<A> attributes) {
    return add(op, std::move(inputs), Attributes(std::move(attributes)));
  }
  Values add(const PlainOp& op, Values inputs) { return add(op, std::move(inputs), Attributes()); }
  /// Appends a node like one of any graph, on other operands.
  Values add_like(const Node& node, Values inputs) {
    return add(*node.op, std::move(inputs), node.attributes);
  }
  Value add_parameter(const Type& type);
  Values add_parameters(const Types& types);
  /// Gives a node with one operand another, which must be earlier than the node and of the same type.
  void reconnect(const Node& node, Value operand);

  const std::deque<Node>& nodes() const { return nodes_; }

  Values parameters;
  Values results;
  std::string scope;  // given to the nodes that are added

 private:
  std::deque<Node> nodes_;
};

/// Text that is equal for two nodes of one graph exactly when they compute the same thing.
std::string to_string(const Node& node);
/// Text that is equal for two graphs exactly when they have the same structure.
std::string to_string(const Graph& graph);

}  // namespace octavo::ir
