// Large convolutional blocks, which run a few images at a time, against the other engine.

#include <hwy/targets.h>

#include <random>

#include "engine/cpu/blockwise.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/passes/prepare.h"
#include "engine/graphs.h"
#include "ir/autodiff.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace octavo::testing {
namespace {

ir::Values normalize(ir::Value x, ir::Value scale, ir::Value real_rows) {
  const ir::Value count = sum(convert(real_rows, float32), {0}) * static_cast<double>(x.dim(1) * x.dim(2));
  return x.graph().add(ir::batch_norm_op, {x, scale, scale * 0.5, real_rows, count}, {{3, false}, 1e-3});
}

ir::Value convolve(ir::Value x, ir::Value kernel, std::int64_t stride = 1) {
  return ir::apply(ir::conv_op, {x, kernel},
                   {{stride, stride}, {0, 0}, {0, 0}, {1, 1}, x.dim(3) / kernel.dim(2)});
}

TEST(Chains, GiveTheOtherEnginesResultsForAnInvertedResidualBlock) {
  constexpr std::int64_t batch = 12, narrow = 7, wide = 53;
  const Tensors arguments{normal_tensor({batch, 37, 35, narrow}, 1),
                          normal_tensor({1, 1, narrow, wide}, 2),
                          normal_tensor({wide}, 3),
                          normal_tensor({3, 5, 1, wide}, 4),
                          normal_tensor({1, 1, wide, narrow}, 5),
                          arange(batch) < 10};
  ir::Graph graph;
  for (const Tensor& argument : arguments) graph.add_parameter(type_of(argument));
  const ir::Values in = graph.parameters;
  const auto swish = [](ir::Value x) { return x * sigmoid(x); };
  const ir::Values first = normalize(convolve(in[0], in[1]), in[2], in[5]);
  const ir::Value padded =
      ir::apply(ir::pad_op, {swish(first[0])}, {{0, 2, 1, 0}, {0, 0, 3, 0}, {1, 1, 1, 1}});
  const ir::Values second = normalize(convolve(padded, in[3]), in[2], in[5]);
  const ir::Value active = swish(second[0]) + first[0], gate = sigmoid(sum(active, {1, 2}, true) * 1e-3);
  const ir::Value y = convolve(active * gate, in[4]) + in[0];
  graph.results = joined(ir::Values{y, first[1], first[2], second[1], second[2], active},
                         ir::vjp({y}, {tanh(y)}, subvector(in, 0, 5)));
  const Tensors expected = Compiled(graph, list_logical_devices("xla-cpu", 1))({arguments})[0];

  int threads = 3;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    cpu::set_thread_count(threads);
    threads = 4 - threads;
    const ir::Body prepared = cpu::prepare(graph);
    EXPECT_GE(std::ranges::count(prepared->nodes(), &cpu::blockwise_op, &ir::Node::op), 4);
    EXPECT_EQ(std::ranges::count(prepared->nodes(), &ir::pad_op, &ir::Node::op), 0);
    const Compiled compiled(graph, {Device()});
    const Tensors results = compiled({arguments})[0];
    EXPECT_TRUE(close(results, expected, 1e-4));
    EXPECT_TRUE(close(compiled({arguments})[0], results, 0));
  }
  cpu::set_thread_count(0);
  hwy::SetSupportedTargetsForTest(0);
}

/// Elementwise nodes, nodes that join chains and nodes that need all rows, on values of one large shape.
void add_random_nodes(ir::Graph& graph, unsigned seed) {
  std::minstd_rand random(seed);
  const ir::Value kernel = graph.parameters[2];
  ir::Values values = subvector(graph.parameters, 0, 2);
  for (int i = 0; i < 12; ++i) {
    const ir::Value a = values[random() % values.size()], b = values[random() % values.size()];
    const auto product = [&](ir::Value right) { return matmul(a, right, false, false); };
    switch (random() % 7) {
      case 0:
        values.push_back(tanh(a));
        break;
      case 1:
        values.push_back(a * 0.5);
        break;
      case 2:
        values.push_back(a * b);
        break;
      case 3:
        values.push_back(a + sum(b, {0}, true) * 1e-5);
        break;
      case 4:
        values.push_back(product(matmul(a, b, true, false) * 1e-5));
        break;
      case 5:
        values.push_back(ir::apply(ir::cumsum_op, {a}, {{1}}));
        break;
      default:
        values.push_back(product(kernel));
    }
  }
  graph.results = subvector(values, 8);
}

TEST(Chains, GiveTheOtherEnginesResultsForRandomGraphs) {
  const Tensors arguments{normal_tensor({68'000, 8}, 1), normal_tensor({68'000, 8}, 2),
                          normal_tensor({8, 8}, 3) * 0.3};
  for (unsigned seed = 1; seed <= 600; ++seed) {
    SCOPED_TRACE(seed);
    ir::Graph graph;
    for (const Tensor& argument : arguments) graph.add_parameter(type_of(argument));
    add_random_nodes(graph, seed);
    const Compiled compiled(graph, {Device()});
    if (seed % 60 != 0) continue;  // planning alone is quick
    EXPECT_TRUE(close(compiled({arguments})[0],
                      Compiled(graph, list_logical_devices("xla-cpu", 1))({arguments})[0], 1e-3));
  }
}

TEST(ImageMoments, SurviveAMeanThatDwarfsTheSpread) {
  const Tensor x = normal_tensor({5, 31, 29, 23}, 1) + 1e4, centered = x - 1e4;
  ir::Graph graph;
  const ir::Values in = graph.add_parameters({type_of(x), {float32, {23}}, {boolean, {5}}});
  graph.results = subvector(normalize(in[0], in[1], in[2]), 1);
  const Tensors moments = Compiled(graph, {Device()})({{x, ones({23}), ones({5}, boolean)}})[0];
  const Tensor average = mean(centered, {0, 1, 2});
  EXPECT_TRUE(close(moments[0], average + 1e4, 1e-6));
  EXPECT_TRUE(close(moments[1], mean(square(centered - average), {0, 1, 2}), 1e-3));
}

}  // namespace
}  // namespace octavo::testing
