#include "engine/cpu/passes/chain_plan.h"

#include <algorithm>

#include "engine/cpu/fused/tile_program.h"
#include "engine/cpu/passes/row_blocks.h"

namespace octavo::cpu {
namespace {

class ChainPlanner {
 public:
  ChainPlanner(const ir::Graph& graph, std::int64_t least_blocks)
      : roles_(graph.nodes().size()), splits_(roles_.size()) {
    assign_roles(graph, least_blocks);
    for (const ir::Node& node : graph.nodes()) place(node);
    for (const ir::Value result : graph.results) supply(result, open_chain_ + 1, true);
  }

  ChainPlan plan() && { return std::move(plan_); }

 private:
  enum class Role : std::uint8_t { whole, link, floating };

  /// A limit on the nodes that are visited in search of a value's origin, and so on those that are repeated.
  static constexpr int most_repeated_nodes = 24;

  static bool is_light(const ir::Node& node) {
    return node.has(ir::Trait::elementwise) || is_view(node) || node.is(ir::reshape_op);
  }
  static int after(int stage) { return ChainPlan::is_chain(stage) ? stage + 1 : stage; }
  Role role_of(ir::Value value) const { return roles_[value.node->id]; }
  bool is_cut(const ir::Node& node, std::size_t operand) const {
    return roles_[node.id] != Role::whole && splits_[node.id].is_cut[operand];
  }

  void assign_roles(const ir::Graph& graph, std::int64_t least_blocks) {
    // What follows from a large iota or transpose stays with it, or that would have to be written out.
    std::vector<bool> is_pinned(roles_.size());
    for (const ir::Node& node : graph.nodes()) {
      if (std::ranges::none_of(joined(node.inputs, node.results()), is_large)) continue;
      const std::optional<RowSplit> split = row_split_of(node);
      const bool reads_pinned =
          std::ranges::any_of(node.inputs, [&](ir::Value x) { return is_pinned[x.node->id]; });
      is_pinned[node.id] = is_light(node) && (!split || reads_pinned);
      if (!split || reads_pinned || split->most_blocks < least_blocks) continue;
      splits_[node.id] = *split;
      roles_[node.id] = is_light(node) ? Role::floating : Role::link;
    }
    std::vector<bool> feeds_link(roles_.size());
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
      if (roles_[node->id] == Role::floating && !feeds_link[node->id]) roles_[node->id] = Role::whole;
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        if (is_cut(*node, i)) feeds_link[node->inputs[i].node->id] = true;
      }
    }
  }

  void place(const ir::Node& node) {
    int stage = 0;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const int ready = ready_at_.at(node.inputs[i]);
      stage = std::max(stage, is_cut(node, i) ? ready : after(ready));
    }
    const Role role = roles_[node.id];
    if (role == Role::link && stage > open_chain_) {
      open_chain_ += 2;
      cheap_nodes_.clear();
    }
    if (role == Role::link) stage = open_chain_;
    if (role == Role::whole && !node.is(ir::parameter_op)) stage = std::max(stage, open_chain_ - 1);
    for (const ir::Value result : node.results()) {
      ready_at_[result] = result.index == splits_[node.id].total ? stage + 1 : stage;
      if (role != Role::floating) home_[result] = stage;
      if (role == Role::whole) plan_.kept[result] = stage;
    }
    if (role != Role::floating && !node.is(ir::parameter_op))
      compute(node, stage, role == Role::whole && !node.has(ir::Trait::elementwise));
    if (role == Role::link && !node.has(ir::Trait::reduction)) forget_cheap_nodes(node);
  }

  /// After a kernel, the chain's next fused pass computes these again, so that the last need not store them.
  void forget_cheap_nodes(const ir::Node& kernel) {
    for (const ir::Value input : kernel.inputs) std::erase(cheap_nodes_, storage(input).node);
    for (const ir::Node* node : cheap_nodes_) computed_.erase({node->id, open_chain_});
    cheap_nodes_.clear();
  }

  bool is_cheap(const ir::Node& node) const {
    int budget = most_repeated_nodes;
    return (node.has(ir::Trait::cheap) || node.types[0].dtype == boolean) && origin_of_operands(node, budget);
  }

  void compute(const ir::Node& node, int stage, bool reads_memory) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (ChainPlan::is_chain(stage) && !is_cut(node, i)) {
        supply(node.inputs[i], stage - 1, true);
      } else {
        supply(node.inputs[i], stage, reads_memory);
      }
    }
    plan_.stages[stage].push_back(&node);
    computed_.emplace(node.id, stage);
    if (stage == open_chain_ && roles_[node.id] == Role::floating && is_cheap(node))
      cheap_nodes_.push_back(&node);
  }

  /// Makes a value available in a stage. `in_memory` says that its reader could not fuse it.
  void supply(ir::Value value, int stage, bool in_memory) {
    const ir::Node& node = *value.node;
    const bool is_here = computed_.contains({node.id, stage});
    if (role_of(value) != Role::floating) {
      if (!is_here) keep(value);
    } else if (!node.has(ir::Trait::elementwise)) {
      if (!is_here) compute(node, stage, in_memory);
    } else if (in_memory && plan_.kept.contains(value)) {
      if (plan_.kept[value] <= stage) return;
      if (!is_here) compute(node, stage, false);
      plan_.kept[value] = home_[value] = stage;
    } else {
      // What a chain can finish, it does as an epilogue.
      const int ready = ready_at_.at(value);
      if (!home_.contains(value) && ChainPlan::is_chain(ready) && ready < stage && is_near(ready, stage))
        supply(value, ready, false);
      if (!is_here && home_.contains(value) && home_[value] < stage && !is_worth_repeating(value, stage))
        return keep(value);
      if (!is_here) compute(node, stage, false);
      if (!plan_.kept.contains(value) && (in_memory || !home_.contains(value))) home_[value] = stage;
      if (in_memory) keep(value);
    }
  }

  void keep(ir::Value value) { plan_.kept.try_emplace(value, home_.at(value)); }
  static bool is_near(int earlier, int later) { return later <= earlier + 2; }

  /// An origin that nothing keeps yet is worth keeping for the backward pass, which may need several things
  /// that follow from it.
  bool is_worth_repeating(ir::Value value, int stage) const {
    int budget = most_repeated_nodes;
    const std::optional<ir::Value> origin = origin_of_operands(*value.node, budget);
    if (!origin) return false;
    return !*origin || plan_.kept.contains(*origin) ||
           (!plan_.kept.contains(value) && !is_near(home_.at(value), stage));
  }

  /// The large value, or the absent one, from which a floating node follows. Nothing if there are several.
  std::optional<ir::Value> origin_of_operands(const ir::Node& node, int& budget) const {
    if (--budget < 0) return std::nullopt;
    ir::Value found;
    for (const ir::Value input : node.inputs) {
      if (!is_large(input)) continue;
      std::optional<ir::Value> origin = input;
      if (role_of(input) == Role::floating) origin = origin_of_operands(*input.node, budget);
      if (plan_.kept.contains(input) && !(origin && (!*origin || plan_.kept.contains(*origin))))
        origin = input;
      if (!origin || (*origin && found && *origin != found)) return std::nullopt;
      if (*origin) found = *origin;
    }
    return found;
  }

  std::vector<Role> roles_;
  std::vector<RowSplit> splits_;
  ir::ValueMap<int> ready_at_;              // the first stage in which a block of the value could be read
  ir::ValueMap<int> home_;                  // the stage that would give it to later ones
  std::set<std::pair<int, int>> computed_;  // node and stage
  int open_chain_ = 1;
  std::vector<const ir::Node*> cheap_nodes_;  // in the open chain, since its last kernel
  ChainPlan plan_;
};

}  // namespace

bool is_large(ir::Value value) { return value.type().size() * std::int64_t{sizeof(Lane)} > 2 * cached_bytes; }

ChainPlan plan_chains(const ir::Graph& graph, std::int64_t least_blocks) {
  return ChainPlanner(graph, least_blocks).plan();
}

}  // namespace octavo::cpu
