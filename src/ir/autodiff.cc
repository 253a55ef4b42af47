#include "ir/autodiff.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "ir/build.h"

namespace octavo::ir {
namespace {

using ValueSet = std::set<Value, Earlier>;

/// The floating-point values that change with the sources.
ValueSet find_dependents(const Graph& graph, const Values& sources, int first, int last,
                         const NodeFilter& is_taped) {
  ValueSet dependents;
  for (const Value source : sources) {
    if (is_floating(source.dtype())) dependents.insert(source);
  }
  for (int id = first; id <= last; ++id) {
    const Node& node = graph.nodes()[id];
    if (node.is(stop_gradient_op) || (is_taped && !is_taped(node))) continue;
    if (std::ranges::none_of(node.inputs, [&](Value input) { return dependents.contains(input); })) continue;
    for (const Value result : node.results()) {
      if (is_floating(result.dtype())) dependents.insert(result);
    }
  }
  return dependents;
}

/// A distinct value equal to each input, so that it gets a cotangent of its own even where two inputs
/// are the same or one is computed from another.
Values distinct_copies(const Values& values) {
  Values copies;
  for (const Value value : values) copies.push_back(apply(identity_op, {value}));
  return copies;
}

Values apply_rule(const Backward& backward) {
  const Op& op = *backward.node.op;
  if (op.has_gradient_rule()) return op.gradient(backward, backward.node.attributes);
  if (!op.is_composite()) refuse("{} has no gradient", op.name);
  const Values inputs = distinct_copies(backward.node.inputs);
  return vjp(op.decompose(inputs, backward.node.attributes), backward.cotangents, inputs);
}

}  // namespace

Values vjp(const Values& outputs, const Values& cotangents, const Values& sources,
           const NodeFilter& is_taped) {
  if (outputs.empty() || sources.empty()) return Values(sources.size());
  Graph& graph = outputs[0].graph();
  const int first = std::ranges::min(sources, Earlier{}).node->id;
  const int last = std::ranges::max(outputs, Earlier{}).node->id;
  const ValueSet dependents = find_dependents(graph, sources, first, last, is_taped);

  ValueMap<Value> totals;
  const auto accumulate = [&](Value value, Value cotangent) {
    if (!cotangent || !dependents.contains(value)) return;
    if (cotangent.type() != value.type()) {
      fail("a gradient of {} was given for {}", to_string(cotangent.type()), to_string(value.type()));
    }
    Value& total = totals[value];
    total = total ? total + cotangent : cotangent;
  };
  const auto totals_of = [&](const Values& values) {
    Values found;
    for (const Value value : values) found.push_back(totals[value]);
    return found;
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) accumulate(outputs[i], cotangents[i]);

  const std::string outer_scope = graph.scope;
  for (int id = last; id > first; --id) {
    const Node& node = graph.nodes()[id];
    if (is_taped && !is_taped(node)) continue;
    const Values incoming = totals_of(node.results());
    std::vector<bool> wanted;
    for (const Value input : node.inputs) wanted.push_back(dependents.contains(input));
    if (std::ranges::count(incoming, Value{}) == std::ssize(incoming)) continue;
    if (std::count(wanted.begin(), wanted.end(), true) == 0) continue;
    graph.scope = node.scope;
    const Values outgoing = apply_rule({node, incoming, wanted});
    for (std::size_t i = 0; i < outgoing.size(); ++i) accumulate(node.inputs[i], outgoing[i]);
  }
  graph.scope = outer_scope;
  return totals_of(sources);
}

}  // namespace octavo::ir
