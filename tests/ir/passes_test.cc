// What the passes leave in a graph. The engines' tests hold their results to the unchanged graphs'.

#include <gmock/gmock.h>

#include <algorithm>

#include "ir/autodiff.h"
#include "ir/build.h"
#include "ir/passes/expand.h"
#include "ir/passes/pools.h"
#include "ir/passes/positions.h"
#include "ir/passes/simplify.h"

namespace octavo::ir {
namespace {

std::vector<const Node*> nodes_of(const Graph& graph, const Op& op) {
  std::vector<const Node*> found;
  for (const Node& node : graph.nodes()) {
    if (node.is(op)) found.push_back(&node);
  }
  return found;
}

std::size_t count(const Graph& graph, const Op& op) { return nodes_of(graph, op).size(); }

TEST(Simplify, MergesNodesOnlyIfTheirAttributesAreEqualToo) {
  Graph graph;
  const Value x = graph.add_parameter({float32, {3, 3}});
  graph.results = {sum(x, {0}), sum(x, {0}), sum(x, {1})};
  const Body simple = simplify(graph);
  EXPECT_EQ(simple->results[0], simple->results[1]);
  EXPECT_NE(simple->results[0], simple->results[2]);
}

TEST(Simplify, TellsTheZerosApart) {
  Graph graph;
  graph.results = {full(graph, {float32, {}}, 0.0), full(graph, {float32, {}}, -0.0)};
  EXPECT_EQ(count(*simplify(graph), constant_op), 2);
}

TEST(Simplify, DropsUnreadNodesButKeepsUnreadParameters) {
  Graph graph;
  const Values x = graph.add_parameters(Types(2, {float32, {3}}));
  exp(x[0]);
  graph.results = {x[1]};
  const Body simple = simplify(graph);
  EXPECT_EQ(simple->nodes().size(), 2);
  EXPECT_EQ(simple->results[0], simple->parameters[1]);
}

TEST(Simplify, DropsWhatOnlyPassesAValueOn) {
  Graph graph;
  const Value x = graph.add_parameter({float32, {2, 3}});
  graph.results = {reshape(reshape(1 * stop_gradient(x) / 1, {6}), {2, 3})};
  EXPECT_EQ(simplify(graph)->nodes().size(), 1);
}

TEST(Simplify, DropsAScansUnreadOutputsAndTheirWork) {
  Graph step;
  const Value state = step.add_parameter({float32, {3}});
  step.results = {tanh(state), exp(state)};
  Graph graph;
  graph.results = {scan(step, {}, {graph.add_parameter(state.type())}, {}, 4)[0]};
  const Body simple = simplify(graph);
  const Node& loop = *nodes_of(*simple, scan_op).at(0);
  EXPECT_EQ(loop.types.size(), 1);
  EXPECT_EQ(count(*loop_of(loop)->body, exp_op), 0);
}

TEST(Expand, ReachesCompositesInDecompositionsAndInLoops) {
  Graph step;
  const Value x = step.add_parameter({float32, {1, 2, 1, 4}});
  step.results = {apply(attention_op, {x, x, x}, {.scale = 0.5})};
  Graph graph;
  graph.results = scan(step, {}, {graph.add_parameter(x.type())}, {}, 2);
  const Body expanded = expand(graph, [](const Node&) { return false; });
  const Graph& body = *loop_of(*nodes_of(*expanded, scan_op).at(0))->body;
  EXPECT_TRUE(std::ranges::none_of(body.nodes(), [](const Node& node) { return node.op->is_composite(); }));
  EXPECT_EQ(count(body, matmul_op), 2);
}

TEST(Expand, KeepsACompositeThatHasAKernel) {
  Graph graph;
  const Value x = graph.add_parameter({float32, {3}});
  graph.results = {apply(relu_op, {x}), apply(elu_op, {x})};
  const Body expanded = expand(graph, [](const Node& node) { return node.is(relu_op); });
  EXPECT_EQ(count(*expanded, relu_op), 1);
  EXPECT_EQ(count(*expanded, elu_op), 0);
}

/// A bias, an activation, a pool that halves each side, and the gradients.
Body pooled_layer(const PlainOp& activation) {
  Graph graph;
  const Values x = graph.add_parameters({{float32, {1, 4, 4, 3}}, {float32, {3}}});
  const Value active = apply(activation, {x[0] + x[1]});
  const Value y = apply(max_pool_op, {active}, {{2, 2}, {2, 2}, {0, 0}, {0, 0}});
  graph.results = joined(Values{y}, vjp({y}, {graph.add_parameter(y.type())}, x));
  return shrink_around_pools(*simplify(graph));
}

TEST(ShrinkAroundPools, LeavesOnlyThePoolAndItsGradientOnTheLargeSide) {
  const Body shrunk = pooled_layer(relu_op);
  for (const Node& node : shrunk->nodes()) {
    const bool is_large = node.types[0].shape == Shape{1, 4, 4, 3};
    EXPECT_TRUE(!is_large || node.is(parameter_op) || node.is(unpool_op)) << to_string(node);
  }
  EXPECT_EQ(count(*shrunk, max_pool_with_argmax_op), 1);
}

TEST(ShrinkAroundPools, DoesNotPoolBeforeAFunctionThatFalls) {
  const Body shrunk = pooled_layer(sin_op);
  EXPECT_TRUE(nodes_of(*shrunk, max_pool_with_argmax_op).at(0)->inputs[0].node->is(sin_op));
}

TEST(WithoutPoolChoices, LeavesTheOpsThatEveryEngineHas) {
  const Body plain = without_pool_choices(*pooled_layer(relu_op));
  for (const Node& node : plain->nodes())
    EXPECT_EQ(std::ranges::count(all_ops(), node.op), 1) << node.op->name;
}

TEST(ShapePositions, HashesPositionsInTheirFinalShape) {
  Graph graph;
  const Value key = graph.add_parameter({uint32, {1}}), vector = graph.add_parameter({uint32, {30}});
  const Value positions = iota(graph, vector.type(), 0);
  graph.results = {reshape(binary(hash_op, positions, key), {2, 3, 5}), reshape(positions + vector, {6, 5})};
  const Body shaped = simplify(*shape_positions(graph));
  EXPECT_TRUE(shaped->results[0].node->is(hash_op));
  EXPECT_EQ(shaped->results[0].shape(), (Shape{2, 3, 5}));
  EXPECT_TRUE(shaped->results[1].node->is(reshape_op));
}

}  // namespace
}  // namespace octavo::ir
