// A step computes all its gradients and then all its updates. This pass moves each update to where its
// gradient is made, so that the gradient is still in the cache, and its memory serves the next one.

#include <algorithm>
#include <limits>
#include <numeric>

#include "engine/cpu/passes/prepare.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

bool is_alias(const ir::Node& node) { return node.has(ir::Trait::view) || node.is(ir::reshape_op); }

/// The tail of a graph is the cheap nodes that lead to nothing but results. A time is the id of the other
/// node that one of them follows.
class Tail {
 public:
  explicit Tail(const ir::Graph& graph)
      : graph_(graph), nodes_(graph.nodes()), includes_(nodes_.size(), true) {
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      const bool is_cheap = is_alias(*node) || node->has(ir::Trait::elementwise) || node->is(ir::scatter_op);
      if (is_cheap && includes_[node->id]) continue;
      includes_[node->id] = false;
      for (const ir::Value input : node->inputs) includes_[input.node->id] = false;
    }
  }

  /// An update also waits for the other readers of its variables, or it could not be written over them.
  std::vector<const ir::Node*> order() const {
    Times own(nodes_.size());
    std::iota(own.begin(), own.end(), 0);
    const Times last_read = last_reads(earliest(own));
    Times available = own;
    for (const ir::Value parameter : graph_.parameters) {
      if (parameter.type().size() > 1) available[parameter.node->id] = last_read[parameter.node->id];
    }
    for (const ir::Node& node : nodes_) {
      if (is_alias(node) && !node.inputs.empty())
        available[node.id] = std::max(available[node.id], available[node.inputs[0].node->id]);
    }
    const Times wanted = first_reads(earliest(available));
    std::vector<const ir::Node*> order;
    for (const ir::Node& node : nodes_) order.push_back(&node);
    std::ranges::stable_sort(order, {}, [&](const ir::Node* node) {
      return includes_[node->id] ? std::pair{wanted[node->id], 1} : std::pair{node->id, 0};
    });
    return order;
  }

 private:
  using Times = std::vector<int>;

  /// When each node of the tail can run, given when the others may be read.
  Times earliest(Times times) const {
    for (const ir::Node& node : nodes_) {
      if (!includes_[node.id]) continue;
      times[node.id] = 0;
      for (const ir::Value input : node.inputs)
        times[node.id] = std::max(times[node.id], times[input.node->id]);
    }
    return times;
  }

  /// When each value is last read, directly or through views, if every result is made as early as it can be.
  Times last_reads(Times running) const {
    Times last(nodes_.size());
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (includes_[node->id] || is_alias(*node))
        running[node->id] = std::max(running[node->id], last[node->id]);
      for (const ir::Value input : node->inputs)
        last[input.node->id] = std::max(last[input.node->id], running[node->id]);
    }
    return last;
  }

  /// When the first result that needs each node of the tail is made.
  Times first_reads(const Times& ready) const {
    Times first(nodes_.size(), std::numeric_limits<int>::max());
    for (const ir::Value result : graph_.results) first[result.node->id] = ready[result.node->id];
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      for (const ir::Value input : node->inputs)
        first[input.node->id] = std::min(first[input.node->id], first[node->id]);
    }
    return first;
  }

  const ir::Graph& graph_;
  const std::deque<ir::Node>& nodes_;
  std::vector<bool> includes_;
};

}  // namespace

ir::Body hasten_results(const ir::Graph& graph) {
  const auto target = std::make_shared<ir::Graph>();
  ir::Rewriter to(*target);
  to.set(graph.parameters, target->add_parameters(types_of(graph.parameters)));
  for (const ir::Node* node : Tail(graph).order()) {
    if (node->is(ir::parameter_op)) continue;
    target->scope = node->scope;
    to.set(node->results(), target->add_like(*node, to[node->inputs]));
  }
  target->results = to[graph.results];
  return target;
}

}  // namespace octavo::cpu
