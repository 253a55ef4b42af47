#include "ir/passes/positions.h"

#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::ir {
namespace {

Value row_major_positions(Graph& graph, const Type& type) {
  Value positions = iota(graph, type, 0);
  for (std::int64_t axis = 1; axis < std::ssize(type.shape); ++axis) {
    positions = positions * static_cast<double>(type.shape[axis]) + iota(graph, type, axis);
  }
  return positions;
}

/// The vector `x` in `shape`, if it is a small elementwise function of its positions and of single numbers.
Value computed_in(const Shape& shape, Value x, int depth = 6) {
  const Node& node = *x.node;
  if (node.is(iota_op))
    return is_floating(x.dtype()) ? Value() : row_major_positions(x.graph(), {x.dtype(), shape});
  if (const auto value = constant_value(x)) return full(x.graph(), {x.dtype(), shape}, *value);
  if (node.is(broadcast_op) && node.inputs[0].type().size() == 1) {
    return broadcast_to(reshape(node.inputs[0], {}), shape);
  }
  if (!node.has(Trait::elementwise) || depth == 0) return {};
  Values inputs;
  for (const Value input : node.inputs) {
    if (!inputs.emplace_back(computed_in(shape, input, depth - 1))) return {};
  }
  return x.graph().add_like(node, inputs)[0];
}

}  // namespace

Body shape_positions(const Graph& graph) {
  return rewrite(graph, [](const Node& node, Rewriter& to) -> std::optional<Values> {
    if (!node.is(reshape_op) || node.inputs[0].rank() != 1 || node.result().rank() < 2) return std::nullopt;
    const Value shaped = computed_in(node.result().shape(), to[node.inputs[0]]);
    return shaped ? std::optional(Values{shaped}) : std::nullopt;
  });
}

}  // namespace octavo::ir
