#include "ir/spelled_attention.h"

#include <algorithm>
#include <set>

#include "ir/build.h"

namespace octavo::ir {
namespace {

/// For each node, whether the results depend on it.
std::vector<bool> needed_nodes(const Graph& graph, const Values& results) {
  std::vector<bool> needed(graph.nodes().size());
  for (const Value result : results) needed[result.node->id] = true;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!needed[node->id]) continue;
    for (const Value input : node->inputs) needed[input.node->id] = true;
  }
  return needed;
}

}  // namespace

Value SpelledAttentions::notice(Value product) {
  const std::optional<FusedAttention> fused = fuse_attention(*product.node);
  if (!fused) return product;
  places_.push_back({product, *fused, apply(identity_op, {product})});
  return places_.back().chosen;
}

void SpelledAttentions::choose(const Values& results, const Values& sources,
                               const NodeFilter& is_taped) const {
  if (places_.empty()) return;
  Graph& graph = places_[0].chosen.graph();
  for (const Place& place : places_) graph.reconnect(*place.chosen.node, place.fused.result);
  const std::vector<bool> needed = needed_nodes(graph, results);

  // Scores that several products share are cheaper to keep than to compute for each.
  ValueMap<int> uses;
  for (const Place& place : places_) {
    for (const Value scores : place.fused.scores) uses[scores] += needed[place.chosen.node->id] ? 1 : 0;
  }
  const std::set<Value, Earlier> watched(sources.begin(), sources.end());
  const auto is_watched = [&](Value x) { return watched.contains(x) || (is_taped && !is_taped(*x.node)); };
  const auto is_wanted = [&](Value x) { return needed[x.node->id] || uses[x] > 1 || is_watched(x); };
  for (const auto& [spelled, fused, chosen] : places_) {
    if (std::ranges::any_of(fused.scores, is_wanted) || std::ranges::any_of(fused.broadcasts, is_watched))
      graph.reconnect(*chosen.node, spelled);
  }
}

}  // namespace octavo::ir
