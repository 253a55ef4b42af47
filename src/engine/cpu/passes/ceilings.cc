#include "engine/cpu/passes/ceilings.h"

#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {

ir::Body expose_ceilings(const ir::Graph& graph) {
  return rewrite(graph, [&](const ir::Node& node, ir::Rewriter& to) -> std::optional<ir::Values> {
    if (!node.is(ir::select_op)) return std::nullopt;
    const ir::Node& condition = *node.inputs[0].node;
    const ir::Value limit = node.inputs[1], x = node.inputs[2];
    const bool is_ceiling = x.node->is(ir::relu_op) && constant_value(limit) > 0 &&
                            condition.is(ir::less_equal_op) && condition.inputs[1] == x &&
                            constant_value(condition.inputs[0]) == constant_value(limit);
    if (!is_ceiling) return std::nullopt;
    return ir::Values{ir::apply(ir::minimum_op, {to[x], to[limit]})};
  });
}

std::optional<double> ceiling_of(const ir::Node& node) {
  const std::optional<double> limit = node.is(ir::minimum_op) ? constant_value(node.inputs[1]) : std::nullopt;
  return limit > 0 ? limit : std::nullopt;
}

}  // namespace octavo::cpu
