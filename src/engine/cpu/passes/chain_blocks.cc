// Makes a `blockwise` node of each chain in which that keeps a large value out of memory.

#include <algorithm>

#include "engine/cpu/blockwise.h"
#include "engine/cpu/fused/tile_program.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/passes/chain_plan.h"
#include "engine/cpu/passes/prepare.h"
#include "engine/cpu/passes/row_blocks.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using Chain = std::vector<const ir::Node*>;

std::int64_t least_blocks() { return std::max(4, thread_count()); }

/// Whether a large value passes between two of its nodes that would not share a fused pass anyway.
bool saves_traffic(const Chain& chain) {
  std::set<const ir::Node*> made;  // and whose results take memory
  for (const ir::Node* node : chain) {
    for (const ir::Value input : node->inputs) {
      const ir::Node* source = storage(input).node;
      if (node->is(ir::reshape_op) || !is_large(input) || !made.contains(source)) continue;
      if (find_kernel(*node) != nullptr || find_kernel(*source) != nullptr) return true;
    }
    if (!is_view(*node)) made.insert(node);
  }
  return false;
}

/// The fewest blocks that fit the second-level cache and keep all threads busy, or else the most. It is 1 for
/// a chain that should run whole.
std::int64_t choose_blocks(const Chain& chain) {
  if (!saves_traffic(chain)) return 1;
  constexpr std::int64_t block_bytes = cached_bytes / 4, most = 4096;
  std::int64_t largest = 0, chosen = 1;
  for (const ir::Node* node : chain) {
    for (const ir::Value value : joined(node->inputs, node->results()))
      largest = std::max(largest, value.type().bytes());
  }
  const std::int64_t rows = chain.back()->inputs.at(0).dim(0);
  for (std::int64_t blocks = least_blocks(); blocks <= std::min(rows, most) && largest > chosen * block_bytes;
       ++blocks) {
    const bool is_balanced = 8 * blocks >= 7 * round_up(blocks, thread_count());
    if (rows % blocks == 0 && is_balanced &&
        std::ranges::all_of(chain, [&](const ir::Node* node) { return can_cut(*node, blocks); }))
      chosen = blocks;
  }
  return chosen;
}

class ChainWriter {
 public:
  ChainWriter(const ir::Graph& source, const ChainPlan& plan) : plan_(plan) {
    for (const ir::Value parameter : source.parameters)
      outside_[parameter] = graph_->add_parameter(parameter.type());
  }

  void add_whole(int stage) {
    ir::ValueMap<ir::Value> here;
    for (const ir::Node* node : plan_.stages.at(stage)) {
      ir::Values operands;
      for (const ir::Value input : node->inputs)
        operands.push_back(here.contains(input) ? here[input] : outside_.at(input));
      graph_->scope = node->scope;
      const ir::Values results = graph_->add_like(*node, operands);
      for (const ir::Value value : node->results()) {
        here[value] = results[value.index];
        if (!plan_.kept.contains(value) || is_kept(value, stage)) outside_[value] = here[value];
      }
    }
  }

  void add_in_blocks(int stage, std::int64_t blocks) {
    const auto body = std::make_shared<ir::Graph>();
    ir::ValueMap<ir::Value> cut, whole;
    ir::Values operands, joined_results, totals;
    const auto inside = [&](ir::Value value, bool is_cut) {
      ir::Value& known = (is_cut ? cut : whole)[value];
      if (known) return known;
      ir::Type type = value.type();
      if (is_cut) type.shape[0] /= blocks;
      operands.push_back(outside_.at(value));
      return known = body->add_parameter(type);
    };
    for (const ir::Node* node : plan_.stages.at(stage)) {
      const RowSplit split = row_split_of(*node).value();
      ir::Values inputs;
      for (std::size_t i = 0; i < node->inputs.size(); ++i)
        inputs.push_back(inside(node->inputs[i], split.is_cut[i]));
      body->scope = graph_->scope = node->scope;
      const ir::Values results = add_for_block(*body, *node, inputs, blocks);
      for (const ir::Value value : node->results()) {
        const bool is_new = cut.insert_or_assign(value, results[value.index]).second;
        if (is_new && is_kept(value, stage))
          (value.index == split.total ? totals : joined_results).push_back(value);
      }
    }
    const ir::Values given = joined(joined_results, totals);
    for (const ir::Value value : given) body->results.push_back(cut[value]);
    const ir::Values results = graph_->add(blockwise_op, operands, {body, blocks, std::ssize(totals)});
    for (std::size_t i = 0; i < given.size(); ++i) outside_[given[i]] = results[i];
  }

  ir::Body finish(const ir::Values& results) {
    for (const ir::Value result : results) graph_->results.push_back(outside_.at(result));
    return graph_;
  }

 private:
  bool is_kept(ir::Value value, int stage) const {
    return plan_.kept.contains(value) && plan_.kept.at(value) == stage;
  }

  const ChainPlan& plan_;
  std::shared_ptr<ir::Graph> graph_ = std::make_shared<ir::Graph>();
  ir::ValueMap<ir::Value> outside_;  // any blockwise node
};

}  // namespace

ir::Body chain_blocks(const ir::Graph& graph) {
  const ChainPlan plan = plan_chains(graph, least_blocks());
  std::map<int, std::int64_t> blocks;
  for (const auto& [stage, nodes] : plan.stages)
    blocks[stage] = ChainPlan::is_chain(stage) ? choose_blocks(nodes) : 1;
  if (std::ranges::all_of(blocks, [](const auto& entry) { return entry.second == 1; }))
    return rewrite(graph, {});
  ChainWriter writer(graph, plan);
  for (const auto& [stage, count] : blocks) {
    if (count == 1) {
      writer.add_whole(stage);
    } else {
      writer.add_in_blocks(stage, count);
    }
  }
  return writer.finish(graph.results);
}

}  // namespace octavo::cpu
