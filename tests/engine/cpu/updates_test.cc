// The passes that rearrange an optimizer's updates, and the kernels that they lean on.

#include "engine/cpu/memory_plan.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/autodiff.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace octavo::testing {
namespace {

/// Gives the new weights and the new momentum.
ir::Values moved_with_momentum(ir::Value weights, ir::Value momentum, ir::Value gradient) {
  const ir::Value next = momentum * 0.5 + gradient * gradient;
  return {weights * 0.75 - next, next};
}

/// The first parameters are variables, which the results replace.
std::int64_t arena_bytes_in_place(const ir::Graph& graph) {
  std::vector<engine::Alias> aliases;
  for (int i = 0; i < std::ssize(graph.results); ++i) aliases.push_back({i, i});
  const ir::Body prepared = cpu::prepare(graph);
  const cpu::MemoryPlan plan = cpu::plan_memory(*prepared, cpu::schedule(*prepared, 1), aliases);
  EXPECT_TRUE(plan.copies_after.empty());
  return plan.arena_bytes;
}

TEST(Updates, KeepOneGradientAliveAtATime) {
  constexpr std::int64_t layers = 8;
  const ir::Type square{float32, {600, 600}};
  ir::Graph graph;
  const ir::Values variables = graph.add_parameters(ir::Types(2 * layers, square));
  ir::Value x = graph.add_parameter({float32, {2, 600}});
  ir::Values weights;
  for (std::int64_t i = 0; i < layers; ++i) x = tanh(matmul(x, weights.emplace_back(variables[2 * i])));
  const ir::Values gradients = ir::vjp({x}, {x}, weights);
  for (std::int64_t i = 0; i < layers; ++i)
    graph.results =
        joined(graph.results, moved_with_momentum(weights[i], variables[2 * i + 1], gradients[i]));
  EXPECT_LT(arena_bytes_in_place(graph), layers / 2 * square.bytes());
}

ir::Values updated_table(const ir::Values& x) {
  return moved_with_momentum(x[0], x[1], ir::apply(ir::scatter_add_op, {x[2], x[3]}, {x[0].dim(0)}));
}

TEST(Updates, OfALargeTableNeedNoDenseGradient) {
  ir::Graph graph;
  const ir::Type table{float32, {9001, 237}};
  graph.results =
      updated_table(graph.add_parameters({table, table, {float32, {5, 7, 237}}, {int32, {5, 7}}}));
  EXPECT_LT(arena_bytes_in_place(graph), table.bytes() / 4);
}

/// The indices repeat, and some are out of range at either end.
TEST(Updates, OfATableMatchAPlainLoop) {
  constexpr std::int64_t rows = 9001, width = 237;
  for (const std::int64_t count : {500, 9011}) {
    const Tensor ids = index_tensor({count}, 94, 4) * 100 - 200, updates = normal_tensor({count, width}, 3);
    const std::vector<std::int32_t> indices = ids.to_vector<std::int32_t>();
    const std::vector<float> terms = updates.to_vector<float>();
    std::vector<float> sums(rows * width);
    for (std::int64_t i = 0; i < count * width; ++i) {
      if (const std::int64_t row = indices[i / width]; row >= 0 && row < rows)
        sums[row * width + i % width] += terms[i];
    }
    const Tensor weights = normal_tensor({rows, width}, 1), momentum = normal_tensor({rows, width}, 2);
    const Tensor next = momentum * 0.5 + square(floats(sums, {rows, width}));
    const Tensors actual = staged([&](Trace& trace) {
      return trace.wrap(updated_table(trace.values_of({weights, momentum, updates, ids})));
    });
    EXPECT_TRUE(close(actual, {weights * 0.75 - next, next}, 1e-6)) << count;
  }
}

}  // namespace
}  // namespace octavo::testing
