// Batch normalization with fixed statistics is a scale and an offset, which the layer before it can take
// over.

#include "engine/cpu/passes/constants.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using ir::Node;
using ir::Value;

/// A value that is `product` times `scale` plus `offset`, which have a number for each channel or are absent.
struct Affine {
  const Node* product = nullptr;  // with a constant kernel, whose last axis is the channels
  Value scale{}, offset{};        // in the new graph
};

class Folder {
 public:
  explicit Folder(const ir::Graph& graph)
      : constants_(find_constants(graph)), readers_(find_readers(graph)) {}

  std::optional<ir::Values> replace(const Node& node, ir::Rewriter& to) {
    if (has_constant_kernel(node)) affines_[node.result()] = {&node};
    if (node.is(ir::reshape_op) && node.result().rank() > 0) {
      const Value x = node.inputs[0];
      if (is_foldable(x) && x.dim(-1) == node.result().dim(-1)) affines_[node.result()] = affines_[x];
    }
    if (!node.is(ir::multiply_op) && !node.is(ir::add_op)) return std::nullopt;
    const int side = is_foldable(node.inputs[0]) ? 0 : 1;
    const Value x = node.inputs[side],
                vector = is_foldable(x) ? channel_vector(node.inputs[1 - side], to) : Value();
    if (!vector) return std::nullopt;

    Affine affine = affines_[x];
    if (node.is(ir::multiply_op)) {
      affine.scale = affine.scale ? affine.scale * vector : vector;
      if (affine.offset) affine.offset = affine.offset * vector;
    } else {
      affine.offset = affine.offset ? affine.offset + vector : vector;
    }
    affines_[node.result()] = affine;
    return ir::Values{emit(affine, node.result().shape(), to)};
  }

 private:
  bool has_constant_kernel(const Node& node) const {
    const auto* matmul = node.as(ir::matmul_op);
    const bool is_product =
        node.is(ir::conv_op) || (matmul != nullptr && !matmul->transpose_b && node.result().rank() == 2);
    return is_product && constants_.contains(node.inputs[1]) && !constants_.contains(node.inputs[0]);
  }

  bool is_foldable(Value x) const { return affines_.contains(x) && readers_.at(x).size() == 1; }

  /// What `x` repeats along all but its last axis, if that is constant.
  Value channel_vector(Value x, const ir::Rewriter& to) const {
    const auto* broadcast = x.node->as(ir::broadcast_op);
    if (broadcast == nullptr || !constants_.contains(x)) return {};
    const Value source = x.node->inputs[0];
    const bool is_along_last = source.rank() > 0 && broadcast->axes.back() == x.rank() - 1;
    const bool is_vector = is_along_last && source.type().size() == x.dim(-1) && source.dim(-1) == x.dim(-1);
    return is_vector ? ir::reshape(to[source], {x.dim(-1)}) : Value();
  }

  /// What an earlier call has emitted for the same product is then dead.
  static Value emit(const Affine& affine, const Shape& shape, const ir::Rewriter& to) {
    const Node& product = *affine.product;
    const Value kernel = to[product.inputs[1]];
    to.graph().scope = product.scope;
    const Value y = to.graph().add_like(
        product, {to[product.inputs[0]], affine.scale ? kernel * affine.scale : kernel})[0];
    return affine.offset ? ir::reshape(y, shape) + affine.offset : ir::reshape(y, shape);
  }

  ValueSet constants_;
  ir::ValueMap<std::vector<const Node*>> readers_;
  ir::ValueMap<Affine> affines_;
};

}  // namespace

ir::Body fold_constant_scales(const ir::Graph& graph) {
  Folder folder(graph);
  return rewrite(graph, [&](const Node& node, ir::Rewriter& to) { return folder.replace(node, to); });
}

}  // namespace octavo::cpu
