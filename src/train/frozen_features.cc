#include "train/frozen_features.h"

#include <algorithm>
#include <set>

#include "ir/analysis.h"
#include "ir/build.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite.h"
#include "ir/row_wise.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

using ValueSet = std::set<ir::Value, ir::Earlier>;

/// A step on a batch takes its counts of real rows first.
constexpr std::int64_t first_part = 2;

/// All that `wanted` follow from, but for what lies behind a value at which it `stops`.
ValueSet needed_for(const ir::Graph& graph, const ir::Values& wanted,
                    const std::function<bool(ir::Value)>& stops) {
  ValueSet needed(wanted.begin(), wanted.end());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (std::ranges::any_of(node->results(), [&](ir::Value x) { return needed.contains(x) && !stops(x); }))
      needed.insert(node->inputs.begin(), node->inputs.end());
  }
  return needed;
}

std::vector<ir::RowRole> parameter_roles(const Traced& step, const Variables& changing) {
  std::vector<ir::RowRole> roles(first_part, ir::RowRole::other);
  roles.resize(step.arguments, ir::RowRole::rows);
  roles.resize(step.arguments + step.captures.size(), ir::RowRole::fixed);
  for (int i = 0; i < std::ssize(step.variables); ++i) {
    const auto is_this = [&](const Variable& other) { return other.is(step.variables[i]); };
    const bool changes = std::ranges::count(step.written, i) > 0 || std::ranges::any_of(changing, is_this);
    roles.push_back(changes ? ir::RowRole::other : ir::RowRole::fixed);
  }
  return roles;
}

/// The values of single rows that took products to compute. What merely repeats them is left to the step.
ValueSet find_costly_rows(const ir::Graph& graph, const ir::ValueMap<ir::RowRole>& roles) {
  ValueSet reached, costly;
  for (const ir::Node& node : graph.nodes()) {
    if (node.types.empty() || roles.at(node.result()) != ir::RowRole::rows) continue;
    if (count_flops(node) == 0 &&
        std::ranges::none_of(node.inputs, [&](ir::Value x) { return reached.contains(x); }))
      continue;
    for (const ir::Value result : node.results()) {
      reached.insert(result);
      if (!node.is(ir::broadcast_op)) costly.insert(result);
    }
  }
  return costly;
}

}  // namespace

std::unique_ptr<FrozenFeatures> FrozenFeatures::find(Traced step, const Variables& changing) {
  step.graph = std::const_pointer_cast<ir::Graph>(ir::simplify(*step.graph));
  const ir::Graph& graph = *step.graph;
  const ValueSet costly = find_costly_rows(
      graph, find_row_roles(graph, parameter_roles(step, changing), graph.parameters.at(first_part).dim(0)));
  const ValueSet left = needed_for(graph, graph.results, [&](ir::Value x) { return costly.contains(x); });
  ir::Values features;
  std::ranges::set_intersection(left, costly, std::back_inserter(features), ir::Earlier{});

  const ValueSet behind = needed_for(graph, features, [](ir::Value) { return false; });
  double saved = 0;
  for (const ir::Node& node : graph.nodes())
    saved += !node.types.empty() && behind.contains(node.result()) ? count_flops(node) : 0;
  constexpr double least_share = 0.2;
  if (features.empty() || saved < least_share * count_flops(graph)) return nullptr;

  Variables sources;
  for (std::size_t i = 0; i < step.variables.size(); ++i) {
    if (behind.contains(graph.parameters[step.arguments + step.captures.size() + i]))
      sources.push_back(step.variables[i]);
  }
  return std::unique_ptr<FrozenFeatures>(new FrozenFeatures(std::move(step), features, sources));
}

FrozenFeatures::FrozenFeatures(Traced step, ir::Values features, Variables sources)
    : step_(std::move(step)),
      rows_(step_.graph->parameters[first_part].dim(0)),
      parts_(subvector(step_.graph->parameters, first_part, step_.arguments - first_part)),
      features_(std::move(features)),
      sources_(std::move(sources)),
      extraction_([this](const Tensors& batch) { return extract(batch); }, "frozen_features"),
      remainder_([this](const Tensors& batch) { return finish(batch); }, "step_on_features") {
  const ValueSet left = needed_for(*step_.graph, step_.graph->results,
                                   [&](ir::Value x) { return std::ranges::count(features_, x) > 0; });
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (left.contains(parts_[i])) needed_parts_.push_back(i);
  }
  for (const Variable& source : sources_) assignments_.push_back(source.assignment_count());
}

std::int64_t FrozenFeatures::bytes_per_row() const {
  std::int64_t bytes = 0;
  for (const ir::Value feature : features_) bytes += feature.type().bytes() / rows_;
  return bytes;
}

Tensors FrozenFeatures::still_needed(const Tensors& arrays) const {
  Tensors needed;
  for (const std::size_t part : needed_parts_) needed.push_back(arrays[part]);
  return needed;
}

bool FrozenFeatures::still_hold() const {
  return std::ranges::equal(assignments_, sources_, {}, {}, &Variable::assignment_count) &&
         std::ranges::all_of(step_.assumptions, [](const auto& holds) { return holds(); });
}

ir::Values FrozenFeatures::replay(const ir::ValueMap<Tensor>& known, const ir::Values& wanted) const {
  Trace& trace = *Trace::current();
  const ir::Graph& graph = *step_.graph;
  const ValueSet needed = needed_for(graph, wanted, [&](ir::Value x) { return known.contains(x); });
  ir::Rewriter to(trace.graph());
  const BatchRows& rows = trace.rows.value();
  to.set(subvector(graph.parameters, 0, first_part), trace.values_of({rows.here, rows.everywhere}));
  std::size_t next = step_.arguments;
  const auto take_next = [&](const auto& source) {
    const ir::Value parameter = graph.parameters[next++];
    if (needed.contains(parameter)) to.set({parameter}, {trace.value_of(source)});
  };
  std::ranges::for_each(step_.captures, take_next);
  std::ranges::for_each(step_.variables, take_next);
  for (const ir::Node& node : graph.nodes()) {
    const auto is_to_compute = [&](ir::Value x) { return needed.contains(x) && !known.contains(x); };
    if (!node.is(ir::parameter_op) && std::ranges::any_of(node.results(), is_to_compute)) {
      trace.graph().scope = node.scope;
      to.set(node.results(), trace.graph().add_like(node, to[node.inputs]));
    }
    for (const ir::Value result : node.results()) {
      if (const auto found = known.find(result); found != known.end())
        to.set({result}, {ir::reshape(trace.value_of(found->second), result.shape())});
    }
  }
  return to[wanted];
}

Tensors FrozenFeatures::extract(const Tensors& batch) const {
  ir::ValueMap<Tensor> known;
  for (std::size_t i = 0; i < parts_.size(); ++i) known[parts_[i]] = batch[i];
  Tensors features;
  for (const ir::Value feature : replay(known, features_))
    features.push_back(Trace::current()->wrap(ir::reshape(feature, {rows_, feature.type().size() / rows_})));
  return features;
}

Tensors FrozenFeatures::finish(const Tensors& batch) const {
  ir::ValueMap<Tensor> known;
  auto next = batch.begin();
  for (const std::size_t part : needed_parts_) known[parts_[part]] = *next++;
  for (const ir::Value feature : features_) known[feature] = *next++;
  const ir::Values results = replay(known, step_.graph->results);
  for (std::size_t i = 0; i < step_.written.size(); ++i)
    step_.variables[step_.written[i]].assign(Trace::current()->wrap(results[step_.outputs + i]));
  return {};
}

}  // namespace octavo
