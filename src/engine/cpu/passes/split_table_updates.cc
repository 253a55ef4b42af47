// Most rows of a large embedding's gradient are zero, yet an optimizer such as Adam moves every row. So the
// whole table is updated with a gradient of zero, which needs no memory. The rows that were looked up are
// updated apart, from their old values, and written over that. Each element gets the same arithmetic as
// before.

#include <algorithm>
#include <set>

#include "engine/cpu/passes/prepare.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using ValueSet = std::set<ir::Value, ir::Earlier>;

/// The rows that were looked up are read and written several times, so they must be a small part. A dense
/// gradient that stays in the cache costs next to nothing.
bool is_sparse_gradient(const ir::Node& node) {
  constexpr std::int64_t least_bytes = 8 << 20, least_rows_per_index = 16;
  if (!node.is(ir::scatter_add_op)) return false;
  const std::int64_t count = node.inputs[1].type().size();
  return node.types[0].bytes() >= least_bytes && count > 0 &&
         node.result().dim(0) >= least_rows_per_index * count;
}

/// All that follows from `gradient`, itself included, if that is all elementwise. Otherwise it is empty.
ValueSet elementwise_followers(ir::Value gradient) {
  ValueSet followers{gradient};
  for (const ir::Node& node : gradient.graph().nodes()) {
    if (std::ranges::none_of(node.inputs, [&](ir::Value x) { return followers.contains(x); })) continue;
    if (!node.has(ir::Trait::elementwise)) return {};
    followers.insert(node.result());
  }
  return followers;
}

/// Computes values of the table's shape for the rows that were looked up, one row for each index.
class LookedUpRows {
 public:
  LookedUpRows(const ir::Node& gradient, const ir::Rewriter& to) : to_(to) {
    const std::int64_t count = gradient.inputs[1].type().size(), rows = gradient.result().dim(0);
    shape_ = joined(Shape{count}, subvector(gradient.types[0].shape, 1));
    indices_ = reshape(to[gradient.inputs[1]], {count});
    // Equal indices agree on one of their positions, which collects their sum.
    const ir::Value positions = iota(to.graph(), indices_.type(), 0);
    const ir::Value agreed = gathered(scattered(full(to.graph(), {int32, {rows}}, 0), positions));
    const ir::Value in_range =
        binary(ir::and_op, greater(indices_, -1), less(indices_, static_cast<double>(rows)));
    const ir::Value sums = ir::apply(
        ir::scatter_add_op,
        {reshape(to[gradient.inputs[0]], shape_), select(in_range, agreed, full_like(agreed, -1))}, {count});
    known_[gradient.result()] = ir::apply(ir::gather_op, {sums, agreed});
  }

  /// `x` is of the source graph.
  ir::Value of(ir::Value x) {
    if (const auto found = known_.find(x); found != known_.end()) return found->second;
    return known_[x] = computed(x);
  }

  ir::Value scattered(ir::Value table, ir::Value rows) const {
    return ir::apply(ir::scatter_op, {table, indices_, rows});
  }

 private:
  ir::Value gathered(ir::Value table) const { return ir::apply(ir::gather_op, {table, indices_}); }

  ir::Value computed(ir::Value x) {
    const ir::Node& node = *x.node;
    if (const auto number = constant_value(x)) return full(to_.graph(), {x.dtype(), shape_}, *number);
    if (node.is(ir::broadcast_op) && node.inputs[0].type().size() == 1)
      return broadcast_to(reshape(to_[node.inputs[0]], {}), shape_);
    if (!node.has(ir::Trait::elementwise)) return gathered(to_[x]);
    ir::Values operands;
    for (const ir::Value input : node.inputs) operands.push_back(of(input));
    return to_.graph().add_like(node, operands)[0];
  }

  const ir::Rewriter& to_;
  Shape shape_;
  ir::Value indices_;
  ir::ValueMap<ir::Value> known_;
};

/// The old rows are read just before the last follower, which is where the engine runs the whole update.
ir::Body split_update(const ir::Graph& graph, const ir::Node& gradient, const ValueSet& followers) {
  return ir::rewrite(graph, [&](const ir::Node& node, ir::Rewriter& to) -> std::optional<ir::Values> {
    if (&node == &gradient) return ir::Values{full(to.graph(), node.types[0], 0)};
    if (&node != followers.rbegin()->node) return std::nullopt;
    ValueSet results(graph.results.begin(), graph.results.end());
    std::erase_if(results, [&](ir::Value x) { return !followers.contains(x); });
    LookedUpRows rows(gradient, to);
    for (const ir::Value x : results) rows.of(x);
    to.set(node.results(), to.graph().add_like(node, to[node.inputs]));
    for (const ir::Value x : results) to.set({x}, {rows.scattered(to[x], rows.of(x))});
    return to[node.results()];
  });
}

}  // namespace

ir::Body split_table_updates(const ir::Graph& graph) {
  for (const ir::Node& node : graph.nodes()) {
    if (!is_sparse_gradient(node)) continue;
    if (const ValueSet followers = elementwise_followers(node.result()); followers.size() > 1)
      return split_table_updates(*split_update(graph, node, followers));
  }
  return ir::rewrite(graph, {});
}

}  // namespace octavo::cpu
