#include "ir/row_wise.h"

#include <algorithm>
#include <set>

#include "ir/build.h"

namespace octavo::ir {
namespace {

class RowRoles {
 public:
  explicit RowRoles(std::int64_t rows) : rows_(rows) {}

  void assume(Value x, RowRole role, bool is_alike = false) {
    roles[x] = role;
    if (is_alike) alike_.insert(x);
  }

  void visit(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (node.is(parameter_op)) continue;
      const bool is_fixed =
          !node.has(Trait::replica_varying) && !node.has(Trait::replica_uniform) &&
          std::ranges::all_of(node.inputs, [&](Value x) { return roles[x] == RowRole::fixed; });
      const bool has_rows =
          !is_fixed && std::ranges::all_of(node.results(), [&](Value x) { return can_hold_rows(x); });
      const RowRole role = is_fixed                             ? RowRole::fixed
                           : has_rows && keeps_rows_apart(node) ? RowRole::rows
                                                                : RowRole::other;
      for (const Value result : node.results()) assume(result, role, is_fixed && is_alike_for_all_rows(node));
    }
  }

  ValueMap<RowRole> roles;

 private:
  bool can_hold_rows(Value x) const { return x.rank() > 0 && x.dim(0) > 0 && x.dim(0) % rows_ == 0; }
  /// A fixed value that repeats one row's entries may stand beside rows.
  bool goes_by_rows(Value x) const { return roles.at(x) == RowRole::rows || alike_.contains(x); }

  bool is_alike_for_all_rows(const Node& node) const {
    if (node.types.size() != 1 || !can_hold_rows(node.result())) return false;
    if (const auto* broadcast = node.as(broadcast_op)) {
      const bool fills_first_axis =
          broadcast->axes.empty() || broadcast->axes[0] != 0 || node.inputs[0].dim(0) == 1;
      if (fills_first_axis) return true;
    }
    if (const auto* counter = node.as(iota_op)) return counter->axis != 0;
    return node.is(constant_op) || (!node.inputs.empty() && keeps_rows_apart(node));
  }

  bool keeps_rows_apart(const Node& node) const {
    const Values& x = node.inputs;
    if (x.empty()) return false;
    const auto is_fixed = [&](Value value) { return roles.at(value) == RowRole::fixed; };
    const bool has_only_rows = std::ranges::all_of(x, [&](Value value) { return goes_by_rows(value); });
    if (node.is(gather_op)) return is_fixed(x[0]) && goes_by_rows(x[1]);
    if (const auto* product = node.as(matmul_op))
      return x[0].rank() == 3 ? has_only_rows : !product->transpose_a && goes_by_rows(x[0]) && is_fixed(x[1]);
    if (node.is(conv_op) || node.is(conv_input_gradient_op)) return goes_by_rows(x[0]) && is_fixed(x[1]);
    if (has_only_rows && leaves_first_axis(node)) return true;
    return node.op->is_composite() && decomposition_keeps_rows_apart(node);
  }

  static bool leaves_first_axis(const Node& node) {
    if (node.has(Trait::elementwise) || node.is(reshape_op) || node.is(max_pool_op) ||
        node.is(average_pool_op))
      return true;
    if (node.result().dim(0) != node.inputs[0].dim(0)) return false;
    if (const auto* broadcast = node.as(broadcast_op)) return broadcast->axes[0] == 0;
    if (const auto* moved = node.as(transpose_op)) return moved->permutation[0] == 0;
    if (const auto* padding = node.as(pad_op)) return padding->low[0] == 0 && padding->step[0] == 1;
    if (node.is(slice_op) || node.is(concatenate_op)) return true;
    if (node.is(argsort_op) || node.is(fft_op)) return node.result().rank() > 1;
    const bool has_axes = node.has(Trait::reduction) || node.is(reverse_op) || node.is(argmax_op) ||
                          node.is(cumsum_op) || node.is(cumprod_op);
    return has_axes && std::ranges::count(node.attributes.get<AxesAttributes>().axes, 0) == 0;
  }

  bool decomposition_keeps_rows_apart(const Node& node) const {
    if (std::ranges::any_of(node.inputs, [&](Value x) { return roles.at(x) == RowRole::other; }))
      return false;
    Graph parts;
    RowRoles inner(rows_);
    for (const Value x : node.inputs)
      inner.assume(parts.add_parameter(x.type()), roles.at(x), alike_.contains(x));
    const Values results = node.op->decompose(Values(parts.parameters), node.attributes);
    inner.visit(parts);
    return std::ranges::all_of(results, [&](Value x) { return inner.goes_by_rows(x); });
  }

  std::int64_t rows_;
  std::set<Value, Earlier> alike_;
};

}  // namespace

ValueMap<RowRole> find_row_roles(const Graph& graph, const std::vector<RowRole>& parameters,
                                 std::int64_t rows) {
  RowRoles found(rows);
  for (std::size_t i = 0; i < parameters.size(); ++i) found.assume(graph.parameters[i], parameters[i]);
  found.visit(graph);
  return std::move(found.roles);
}

}  // namespace octavo::ir
