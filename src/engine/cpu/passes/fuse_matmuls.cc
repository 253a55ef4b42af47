// Folds into each matmul the transposes before it, and the bias, ReLU or ReLU gradient after it.

#include <map>
#include <utility>

#include "engine/cpu/kernels/matmul/ops.h"
#include "engine/cpu/passes/ceilings.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using ir::Node;
using ir::Value;

struct Fusion {
  const Node* matmul = nullptr;
  Value bias{};
  bool relu = false;
  double ceiling = no_ceiling;
  Value relu_mask{};
};

bool is_zero(Value x) { return constant_value(x) == 0; }

/// The vector that `node` adds along the last axis of `x`, if that is what it does.
Value added_bias(const Node& node, Value x, std::int64_t columns) {
  if (!node.is(ir::add_op)) return {};
  const Node& other = *node.inputs[node.inputs[0] == x ? 1 : 0].node;
  const bool is_bias = other.is(ir::broadcast_op) && other.inputs[0].shape() == Shape{columns} &&
                       other.as(ir::broadcast_op)->axes == Ints{x.rank() - 1} && x.dim(-1) == columns;
  return is_bias ? other.inputs[0] : Value{};
}

/// The `y` for which `node` is where(y > 0, x), if there is one.
Value applied_relu_mask(const Node& node, Value x) {
  if (!node.is(ir::select_op) || node.inputs[1] != x || !is_zero(node.inputs[2])) return {};
  const Node& condition = *node.inputs[0].node;
  const bool is_relu_mask =
      condition.is(ir::less_op) && is_zero(condition.inputs[0]) && condition.inputs[1].dtype() == float32;
  return is_relu_mask ? condition.inputs[1] : Value{};
}

/// Takes in `reader`, the only node to read the fusion's result `x`, if it can.
bool extend(Fusion& fusion, const Node& reader, Value x) {
  if (fusion.relu_mask) return false;
  if (!fusion.relu && !fusion.bias) {
    fusion.bias = added_bias(reader, x, fusion.matmul->result().dim(-1));
    if (fusion.bias) return true;
  }
  if (reader.is(ir::relu_op)) {
    fusion.relu = true;
    return true;
  }
  if (const std::optional<double> ceiling = ceiling_of(reader); ceiling && fusion.relu) {
    fusion.ceiling = std::min(fusion.ceiling, *ceiling);
    return true;
  }
  fusion.relu_mask = applied_relu_mask(reader, x);
  return static_cast<bool>(fusion.relu_mask);
}

/// Each matmul's fusion, under the last node that it stands for.
std::map<const Node*, Fusion> find_fusions(const ir::Graph& graph) {
  const auto readers = ir::find_readers(graph);
  const auto only_reader = [&](Value x) { return readers.at(x).size() == 1 ? readers.at(x)[0] : nullptr; };
  std::map<const Node*, Fusion> fusions;
  for (const Node& node : graph.nodes()) {
    if (!node.is(ir::matmul_op)) continue;
    Fusion fusion{&node};
    const Node* last = &node;
    for (Value x = node.result(); const Node* reader = only_reader(x); x = reader->result()) {
      if (reader->is(ir::reshape_op)) continue;
      if (!extend(fusion, *reader, x)) break;
      last = reader;
    }
    fusions[last] = fusion;
  }
  return fusions;
}

/// Replaces a stack of matrices that were transposed by the originals, and says whether it did.
bool undo_transpose(Value& operand) {
  const Node& node = operand.node->is(ir::reshape_op) ? *operand.node->inputs[0].node : *operand.node;
  if (!node.is(ir::transpose_op)) return false;
  const Value transposed = node.result();
  const std::int64_t rank = transposed.rank();
  if (rank < 2 || transposed.dim(-1) != operand.dim(-1) || transposed.dim(-2) != operand.dim(-2) ||
      node.as(ir::transpose_op)->permutation != joined(index_range(0, rank - 2), Ints{rank - 1, rank - 2})) {
    return false;
  }
  Shape shape = operand.shape();
  std::swap(shape[shape.size() - 2], shape.back());
  operand = ir::reshape(node.inputs[0], shape);
  return true;
}

Value emit(const Fusion& fusion, const ir::Rewriter& to) {
  const Node& matmul = *fusion.matmul;
  ir::Values inputs = to[matmul.inputs];
  FusedMatmulAttributes attributes{.matmul = *matmul.as(ir::matmul_op),
                                   .bias = static_cast<bool>(fusion.bias),
                                   .relu = fusion.relu,
                                   .ceiling = fusion.ceiling,
                                   .relu_mask = static_cast<bool>(fusion.relu_mask)};
  if (undo_transpose(inputs[0])) attributes.matmul.transpose_a = !attributes.matmul.transpose_a;
  if (undo_transpose(inputs[1])) attributes.matmul.transpose_b = !attributes.matmul.transpose_b;
  if (fusion.bias) inputs.push_back(to[fusion.bias]);
  if (fusion.relu_mask) inputs.push_back(to[fusion.relu_mask]);
  to.graph().scope = matmul.scope;
  return to.graph().add(fused_matmul_op, inputs, attributes)[0];
}

}  // namespace

ir::Body fuse_matmuls(const ir::Graph& graph) {
  const std::map<const Node*, Fusion> fusions = find_fusions(graph);
  return ir::rewrite(graph, [&](const Node& node, ir::Rewriter& to) -> std::optional<ir::Values> {
    const auto found = fusions.find(&node);
    if (found == fusions.end()) return std::nullopt;
    return ir::Values{ir::reshape(emit(found->second, to), node.result().shape())};
  });
}

}  // namespace octavo::cpu
