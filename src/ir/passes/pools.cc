#include "ir/passes/pools.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite.h"

namespace octavo::ir {
namespace {

using Replacement = std::optional<Values>;

Body record_choices(const Graph& graph) {
  const auto readers = find_readers(graph);
  const auto is_gradient = [](const Node* node) { return node != nullptr && node->is(max_pool_gradient_op); };
  return rewrite(graph, [&](const Node& node, Rewriter& to) -> Replacement {
    const bool trains = node.is(max_pool_op) && std::ranges::any_of(readers.at(node.inputs[0]), is_gradient);
    if (!trains && !is_gradient(&node)) return std::nullopt;
    // `simplify` merges a gradient's copy of the pool with the original.
    const auto& attributes = node.attributes.get<PoolAttributes>();
    const Values pool = to.graph().add(max_pool_with_argmax_op, {to[node.inputs[0]]}, attributes);
    if (trains) return Values{pool[0]};
    return to.graph().add(unpool_op, {to[node.inputs[1]], pool[1]}, {attributes, node.result().shape()});
  });
}

/// If `x` is a small elementwise function of the pool's input alone, that function of the pool's output.
Value at_maxima(Value x, const Node& pool, int depth = 4) {
  if (x == pool.inputs[0]) return pool.result();
  if (const auto value = constant_value(x))
    return full(x.graph(), {x.dtype(), pool.result().shape()}, *value);
  if (!x.node->has(Trait::elementwise) || depth == 0) return {};
  Values inputs;
  for (const Value input : x.node->inputs) {
    if (!inputs.emplace_back(at_maxima(input, pool, depth - 1))) return {};
  }
  return x.graph().add_like(*x.node, inputs)[0];
}

bool is_unpool(Value x) { return x.node->is(unpool_op); }

/// Scaling or masking an unpooled gradient matters only at the maxima, so it can be done before unpooling.
Replacement scale_before_unpooling(const Node& node, Values inputs) {
  const bool masks = node.is(select_op) && constant_value(inputs[2]) == 0;
  if (!masks && !node.is(multiply_op)) return std::nullopt;
  const auto gradient = std::ranges::find_if(inputs, is_unpool);
  if (gradient == inputs.end()) return std::nullopt;
  const Node& unpool = *gradient->node;
  for (Value& input : inputs) {
    input = &input == &*gradient ? unpool.inputs[0] : at_maxima(input, *unpool.inputs[1].node);
    if (!input) return std::nullopt;
  }
  const Value scaled = unpool.graph->add_like(node, inputs)[0];
  return unpool.graph->add_like(unpool, {scaled, unpool.inputs[1]});
}

Body delay_unpooling(const Graph& graph) {
  return rewrite(graph, [](const Node& node, Rewriter& to) -> Replacement {
    const Values inputs = to[node.inputs];
    const auto* summed = node.as(reduce_sum_op);
    if (summed != nullptr && is_unpool(inputs[0]) && summed->axes == index_range(0, inputs[0].rank() - 1))
      return to.graph().add_like(node, {inputs[0].node->inputs[0]});
    return scale_before_unpooling(node, inputs);
  });
}

/// Whether pooling may come before the node as well as after it.
bool is_monotonic(const Node& node) {
  return node.has(Trait::monotonic) || (node.is(add_op) && per_channel_vector(node.inputs[1]));
}

Body pool_early(const Graph& graph) {
  const auto readers = find_readers(graph);
  return rewrite(graph, [&](const Node& node, Rewriter& to) -> Replacement {
    if (!node.is(max_pool_op) && !node.is(max_pool_with_argmax_op)) return std::nullopt;
    std::vector<const Node*> passed;
    Value x = node.inputs[0];
    for (; readers.at(x).size() == 1 && is_monotonic(*x.node); x = x.node->inputs[0])
      passed.push_back(x.node);
    Values results = to.graph().add_like(node, {to[x]});
    for (auto step = passed.rbegin(); step != passed.rend(); ++step) {
      to.graph().scope = (*step)->scope;
      results[0] = (*step)->is(add_op) ? results[0] + to[per_channel_vector((*step)->inputs[1])]
                                       : to.graph().add_like(**step, {results[0]})[0];
    }
    return results;
  });
}

}  // namespace

constinit const OpWith<PoolAttributes> max_pool_with_argmax_op(
    {.name = "max_pool_with_argmax",
     .operands = 1,
     .infer = [](const Types& x, const PoolAttributes& pool) -> Types {
       const Type pooled = max_pool_op.record.infer.value(x, pool)[0];
       return {pooled, {choice_type(element_count(pool.window)), pooled.shape}};
     }});

constinit const OpWith<PoolGradientAttributes> unpool_op(
    {.name = "unpool",
     .operands = 2,
     .infer = [](const Types& x, const PoolGradientAttributes& unpool) -> Types {
       return {{x[0].dtype, unpool.shape}};
     }});

Body without_pool_choices(const Graph& graph) {
  // The pool's input stands in for its choices.
  return rewrite(graph, [](const Node& node, Rewriter& to) -> Replacement {
    const Values x = to[node.inputs];
    if (const auto* pool = node.as(max_pool_with_argmax_op))
      return Values{ir::apply(max_pool_op, x, *pool), x[0]};
    if (const auto* unpool = node.as(unpool_op))
      return Values{ir::apply(max_pool_gradient_op, {x[1], x[0]}, unpool->pool)};
    return std::nullopt;
  });
}

Value per_channel_vector(Value x) {
  const auto* broadcast = x.node->as(broadcast_op);
  if (broadcast == nullptr || broadcast->axes != Ints{x.rank() - 1}) return {};
  return x.node->inputs[0].dim(0) == x.dim(-1) ? x.node->inputs[0] : Value{};
}

Body shrink_around_pools(const Graph& graph) {
  return simplify(*pool_early(*simplify(*delay_unpooling(*simplify(*record_choices(graph))))));
}

}  // namespace octavo::ir
