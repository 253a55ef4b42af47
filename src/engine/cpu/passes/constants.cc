#include "engine/cpu/passes/constants.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using ir::Node;
using ir::Value;
using ir::Values;

bool stays_in_place(const Node& node) {
  return node.is(ir::parameter_op) || node.has(ir::Trait::loop) || node.has(ir::Trait::replica_varying) ||
         node.has(ir::Trait::replica_uniform);
}

Values add_loop(const Node& like, const ir::LoopAttributes& loop, const Values& inputs, ir::Graph& graph) {
  const auto* scan = like.as(ir::scan_op);
  if (scan == nullptr) return graph.add(*like.op, inputs, ir::Attributes(loop));
  return graph.add(ir::scan_op, inputs, {loop, scan->length, scan->reverse});
}

/// A broadcast costs less to read than its elements would, and so does arithmetic on broadcasts alone.
ValueSet find_values_to_keep(const ir::Graph& graph) {
  const ValueSet constants = find_constants(graph);
  ValueSet dense, kept;
  for (const Node& node : graph.nodes()) {
    if (node.types.empty() || !constants.contains(node.result())) continue;
    const bool has_dense_input = std::ranges::any_of(node.inputs, [&](Value x) { return dense.contains(x); });
    const bool passes_on =
        node.is(ir::reshape_op) || node.has(ir::Trait::view) || node.has(ir::Trait::elementwise);
    if (node.is(ir::broadcast_op) || (passes_on && !has_dense_input)) continue;
    const bool is_free =
        node.is(constant_mark_op) || (node.is(ir::reshape_op) && !kept.contains(node.inputs[0]));
    for (const Value result : node.results()) {
      dense.insert(result);
      if (!is_free) kept.insert(result);
    }
  }
  return kept;
}

/// Those of them that the rest of the graph reads.
Values find_frontier(const ir::Graph& graph) {
  const ValueSet kept = find_values_to_keep(graph);
  ValueSet needed(graph.results.begin(), graph.results.end());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const auto is_computed_here = [&](Value x) { return needed.contains(x) && !kept.contains(x); };
    if (std::ranges::any_of(node->results(), is_computed_here))
      needed.insert(node->inputs.begin(), node->inputs.end());
  }
  Values frontier;
  std::ranges::set_intersection(needed, kept, std::back_inserter(frontier), ir::Earlier{});
  return frontier;
}

/// Adds to `target` what the frontier follows from, given the values of the marked parameters.
Values copy_constants(const ir::Graph& graph, const Values& frontier, ir::Graph& target,
                      const std::function<Value(int parameter)>& argument) {
  ValueSet needed(frontier.begin(), frontier.end());
  const auto is_needed = [&](const Node& node) {
    return std::ranges::any_of(node.results(), [&](Value x) { return needed.contains(x); });
  };
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (is_needed(*node)) needed.insert(node->inputs.begin(), node->inputs.end());
  }
  ir::Rewriter to(target);
  for (int i = 0; i < std::ssize(graph.parameters); ++i) {
    if (needed.contains(graph.parameters[i])) to.set({graph.parameters[i]}, {argument(i)});
  }
  for (const Node& node : graph.nodes()) {
    if (node.is(ir::parameter_op) || !is_needed(node)) continue;
    target.scope = node.scope;
    to.set(node.results(),
           node.is(constant_mark_op) ? to[node.inputs] : target.add_like(node, to[node.inputs]));
  }
  return to[frontier];
}

/// A copy without marks, which takes the frontier as further parameters, first or last.
ir::Body without_constants(const ir::Graph& graph, const Values& frontier, bool takes_them_first) {
  const auto rest = std::make_shared<ir::Graph>();
  const Values own = rest->add_parameters(types_of(graph.parameters)),
               given = rest->add_parameters(types_of(frontier));
  if (takes_them_first) rest->parameters = joined(given, own);
  ir::ValueMap<Value> replacements;
  for (std::size_t i = 0; i < frontier.size(); ++i) replacements[frontier[i]] = given[i];
  rest->results = inline_graph(graph, *rest, own, [&](const Node& node, ir::Rewriter& to) {
    Values results = node.is(constant_mark_op) ? to[node.inputs] : to.graph().add_like(node, to[node.inputs]);
    for (int i = 0; i < std::ssize(results); ++i) {
      if (const auto found = replacements.find(node.result(i)); found != replacements.end())
        results[i] = found->second;
    }
    return results;
  });
  return ir::drop_dead_nodes(*rest);
}

ir::Body hoist_from_loops(const ir::Graph& graph) {
  return rewrite(graph, [](const Node& node, ir::Rewriter& to) -> std::optional<Values> {
    const ir::LoopAttributes* loop = loop_of(node);
    if (loop == nullptr) return std::nullopt;
    const Values frontier = find_frontier(*loop->body);
    const Values hoisted =
        copy_constants(*loop->body, frontier, to.graph(), [&](int i) { return to[node.inputs[i]]; });
    to.graph().scope = node.scope;
    const ir::LoopAttributes lighter{without_constants(*loop->body, frontier, true),
                                     loop->constants + std::ssize(hoisted), loop->carries};
    return add_loop(node, lighter, joined(hoisted, to[node.inputs]), to.graph());
  });
}

}  // namespace

constinit const ir::PlainOp constant_mark_op({.name = "constant_mark",
                                              .operands = 1,
                                              .infer = ir::same_types<ir::NoAttributes>});

ValueSet find_constants(const ir::Graph& graph) {
  ValueSet constants, literals;
  for (const Node& node : graph.nodes()) {
    const auto is_constant = [&](Value x) { return constants.contains(x); };
    const auto is_known = [&](Value x) { return is_constant(x) || literals.contains(x); };
    if (!node.is(constant_mark_op) && (stays_in_place(node) || !std::ranges::all_of(node.inputs, is_known)))
      continue;
    ValueSet& kind =
        node.is(constant_mark_op) || std::ranges::any_of(node.inputs, is_constant) ? constants : literals;
    for (const Value result : node.results()) kind.insert(result);
  }
  return constants;
}

ir::Body mark_constants(const ir::Graph& graph, const std::vector<bool>& is_constant_parameter) {
  const auto marked = std::make_shared<ir::Graph>();
  Values arguments = marked->add_parameters(types_of(graph.parameters));
  for (std::size_t i = 0; i < is_constant_parameter.size(); ++i) {
    if (is_constant_parameter[i]) arguments[i] = ir::apply(constant_mark_op, {arguments[i]});
  }
  marked->results = inline_graph(graph, *marked, arguments);
  const ValueSet constants = find_constants(*marked);
  return rewrite(*marked, [&](const Node& node, ir::Rewriter& to) -> std::optional<Values> {
    const ir::LoopAttributes* loop = loop_of(node);
    if (loop == nullptr) return std::nullopt;
    std::vector<bool> is_constant;
    for (std::int64_t i = 0; i < loop->constants; ++i)
      is_constant.push_back(constants.contains(node.inputs[i]));
    return add_loop(node, {mark_constants(*loop->body, is_constant), loop->constants, loop->carries},
                    to[node.inputs], to.graph());
  });
}

SplitGraph split_off_constants(const ir::Graph& graph) {
  const ir::Body flat = ir::everywhere(graph, hoist_from_loops);
  const Values frontier = find_frontier(*flat);
  SplitGraph split{nullptr, {}, without_constants(*flat, frontier, false)};
  if (frontier.empty()) return split;
  const auto once = std::make_shared<ir::Graph>();
  once->results = copy_constants(*flat, frontier, *once, [&](int i) {
    split.parameters.push_back(i);
    return once->add_parameter(flat->parameters[i].type());
  });
  split.once = once;
  return split;
}

}  // namespace octavo::cpu
