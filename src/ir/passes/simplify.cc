#include "ir/passes/simplify.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::ir {
namespace {

/// The value that a node merely passes on, if any.
Value passed_on(const Node& node, const Values& inputs) {
  if (node.is(identity_op) || node.is(stop_gradient_op)) return inputs[0];

  if ((node.is(multiply_op) || node.is(divide_op)) && constant_value(inputs[1]) == 1) return inputs[0];
  if (node.is(multiply_op) && constant_value(inputs[0]) == 1) return inputs[1];
  return {};
}

/// The earlier value that has the elements of a transposed `x` in the same order, if there is one. The way
/// back leads through transposes, and through reshapes that only add or drop axes of size 1.
Value before_transposes(Value x, const Ints& permutation) {
  // For each long axis of the result, which of the long axes of `x` it is.
  const auto long_order = [](const Shape& shape, const Ints& axes) {
    const Ints all = long_axes(shape);
    Ints order;
    for (const std::int64_t axis : axes) {
      if (shape[axis] != 1) order.push_back(std::ranges::find(all, axis) - all.begin());
    }
    return order;
  };
  const auto long_sizes = [](Value value) { return items_at(value.shape(), long_axes(value.shape())); };
  for (Ints order = long_order(x.shape(), permutation); x.node->inputs.size() == 1;) {
    const Value source = x.node->inputs[0];
    if (const auto* earlier = x.node->as(transpose_op)) {
      order = items_at(long_order(source.shape(), earlier->permutation), order);
      if (std::ranges::is_sorted(order)) return source;
    } else if (!x.node->is(reshape_op) || long_sizes(source) != long_sizes(x)) {
      break;
    }
    x = source;
  }
  return {};
}

Body merge_equal_nodes(const Graph& graph) {
  std::unordered_map<std::string, Values> known;
  return rewrite(graph, [&](const Node& node, Rewriter& to) -> Values {
    Values inputs = to[node.inputs];
    if (const Value same = passed_on(node, inputs)) return {same};
    const auto* moves = node.as(transpose_op);
    const Value unmoved = moves != nullptr ? before_transposes(inputs[0], moves->permutation) : Value();
    if (unmoved) inputs = {unmoved};
    if (unmoved || node.is(reshape_op)) {
      if (inputs[0].node->is(reshape_op)) inputs = inputs[0].node->inputs;
      if (inputs[0].type() == node.types[0]) return inputs;
    }
    const Values added =
        unmoved ? Values{reshape(inputs[0], node.types[0].shape)} : to.graph().add_like(node, inputs);
    return added.empty() ? added : known.try_emplace(to_string(*added[0].node), added).first->second;
  });
}

using LiveSet = std::set<Value, Earlier>;

Body drop_dead_nodes(const Graph& graph, const Values& results);

/// Copies a scan without the stacked outputs that nothing reads.
Values copy_live_outputs(const Node& scan, const LiveSet& live, Rewriter& to) {
  ScanAttributes attributes = *scan.as(scan_op);
  const Graph& body = *attributes.loop.body;
  std::vector<int> kept;
  Values body_results;
  for (int i = 0; i < std::ssize(scan.types); ++i) {
    if (i >= attributes.loop.carries && !live.contains(scan.result(i))) continue;
    kept.push_back(i);
    body_results.push_back(body.results[i]);
  }
  attributes.loop.body = drop_dead_nodes(body, body_results);
  const Values added = to.graph().add(scan_op, to[scan.inputs], attributes);
  Values results(scan.types.size());
  for (std::size_t i = 0; i < kept.size(); ++i) results[kept[i]] = added[i];
  return results;
}

Body drop_dead_nodes(const Graph& graph, const Values& results) {
  LiveSet live(results.begin(), results.end());
  const auto is_live = [&](const Node& node) {
    return std::ranges::any_of(node.results(), [&](Value result) { return live.contains(result); });
  };
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (is_live(*node)) live.insert(node->inputs.begin(), node->inputs.end());
  }
  const auto target = std::make_shared<Graph>();
  Rewriter to(*target);
  to.set(graph.parameters, target->add_parameters(types_of(graph.parameters)));
  for (const Node& node : graph.nodes()) {
    if (node.is(parameter_op) || !is_live(node)) continue;
    target->scope = node.scope;
    to.set(node.results(),
           node.is(scan_op) ? copy_live_outputs(node, live, to) : target->add_like(node, to[node.inputs]));
  }
  target->results = to[results];
  return target;
}

}  // namespace

Body drop_dead_nodes(const Graph& graph) { return drop_dead_nodes(graph, graph.results); }

Body simplify(const Graph& graph) {
  // Merging comes first everywhere: two scans stop being equal once each has lost different outputs.
  return everywhere(*everywhere(graph, merge_equal_nodes),
                    [](const Graph& merged) { return drop_dead_nodes(merged); });
}

}  // namespace octavo::ir
