// The fused LSTM and GRU against their decompositions.

#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/cpu/kernels/recurrent/recurrence.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/autodiff.h"
#include "ir/build.h"
#include "ir/passes/expand.h"
#include "ir/rewrite.h"
#include "octavo/ops.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace octavo::testing {
namespace {

using ir::Value;
using ir::Values;

enum class Padding { none, before, after, everywhere };
enum class Initial { zeros, distinct, two_kinds };

struct Case {
  std::int64_t batch = 13, length = 9, features = 5, units = 6;
  int vocabulary = 0;  // with none, the input is floats
  Padding padding = Padding::before;
  Initial initial = Initial::zeros;
  bool sequences = true;
  bool masked = false;                   // where `padded_ids` has zeros
  std::vector<int> sources{0, 1, 2, 3};  // the operands to differentiate
};

/// Row lengths run through everything from none to the full length.
Tensor padded_ids(const Case& c) {
  std::vector ids =
      index_tensor({c.batch, c.length}, c.vocabulary > 0 ? c.vocabulary : 4, 7).to_vector<std::int32_t>();
  for (std::int64_t row = 0; row < c.batch && c.padding != Padding::none; ++row) {
    const std::int64_t count = c.padding == Padding::everywhere ? c.length : (row * 7 + 3) % (c.length + 1);
    std::fill_n(ids.begin() + row * c.length + (c.padding == Padding::after ? c.length - count : 0), count,
                0);
  }
  return {std::move(ids), {c.batch, c.length}};
}

Tensor initial_state(const Case& c, unsigned seed) {
  const std::vector<float> random = normal_tensor({c.batch, c.units}, seed).to_vector();
  std::vector<float> state(random.size());
  for (std::int64_t row = 0; row < c.batch && c.initial != Initial::zeros; ++row) {
    // The two states change kind in different rows.
    const std::int64_t kind = c.initial == Initial::distinct ? row : (row + seed) % 8 / 7;
    std::copy_n(random.begin() + kind * c.units, c.units, state.begin() + row * c.units);
  }
  return {std::move(state), {c.batch, c.units}};
}

Tensors execute(const ir::Graph& graph, const Tensors& arguments) {
  return function([&](const Tensors& given) {
    return staged(
        [&](Trace& trace) { return trace.wrap(inline_graph(graph, trace.graph(), trace.values_of(given))); });
  })(arguments);
}

ir::Body decomposed(const ir::Graph& graph) {
  return ir::expand(graph, [](const ir::Node&) { return false; });
}

/// A layer and its gradients, as a graph that a test can add to.
struct Program {
  Program(const ir::RecurrentOp* op, const Case& c) {
    const std::int64_t width = (op == &ir::lstm_op ? 4 : 3) * c.units;
    const auto weights = [&](std::int64_t rows, unsigned seed) {
      return add(normal_tensor({rows, width}, seed, 1 / std::sqrt(static_cast<float>(rows))));
    };
    sources = {
        add(normal_tensor(
            c.vocabulary > 0 ? Shape{c.vocabulary, c.features} : Shape{c.batch, c.length, c.features}, 1)),
        weights(c.features, 2), weights(c.units, 3),
        add(normal_tensor(op == &ir::lstm_op ? Shape{width} : Shape{2, width}, 4)), add(initial_state(c, 5))};
    if (op == &ir::lstm_op) sources.push_back(add(initial_state(c, 6)));
    operands = sources;
    if (c.vocabulary > 0) operands[0] = ir::apply(ir::gather_op, {sources[0], ids = add(padded_ids(c))});
    if (c.masked) operands.push_back(add(not_equal(padded_ids(c), 0)));
    graph.results = outputs = graph.add(*op, operands, {c.sequences});
    Values chosen;
    for (const int source : c.sources) chosen.push_back(sources.at(source));
    differentiate(outputs, chosen);
  }

  Value add(const Tensor& argument) {
    arguments.push_back(argument);
    return graph.add_parameter(type_of(argument));
  }

  void differentiate(const Values& values, const Values& by) {
    Values cotangents;
    for (const Value value : values)
      cotangents.push_back(add(normal_tensor(value.shape(), arguments.size())));
    graph.results = joined(graph.results, ir::vjp(values, cotangents, by));
  }

  Tensors run() const { return execute(graph, arguments); }
  ::testing::AssertionResult matches_decomposition() const {
    return close(run(), execute(*decomposed(graph), arguments));
  }

  /// How many nodes of one op the engine runs.
  std::int64_t count(const ir::Op& op) const {
    const ir::Body prepared = cpu::prepare(graph);
    return std::ranges::count_if(prepared->nodes(), [&](const ir::Node& node) { return node.is(op); });
  }

  ir::Graph graph;
  Tensors arguments;
  Values sources, operands, outputs;
  Value ids;
};

class Recurrent : public ::testing::TestWithParam<const ir::RecurrentOp*> {
 protected:
  void TearDown() override {
    cpu::set_thread_count(0);
    hwy::SetSupportedTargetsForTest(0);
  }
  static ::testing::AssertionResult matches(const Case& c) {
    return Program(GetParam(), c).matches_decomposition();
  }
};

TEST_P(Recurrent, MatchesOnFloatsOfOddShapes) {
  for (const bool sequences : {false, true}) {
    for (const Shape& s :
         {Shape{1, 1, 1, 1}, {1, 110, 3, 6}, {2, 3, 17, 33}, {3, 40, 1, 16}, {29, 21, 101, 20}}) {
      EXPECT_TRUE(matches({.batch = s[0],
                           .length = s[1],
                           .features = s[2],
                           .units = s[3],
                           .initial = Initial::distinct,
                           .sequences = sequences,
                           .sources = {0, 1, 2, 3, 4}}))
          << to_string(s);
    }
  }
}

TEST_P(Recurrent, MatchesWhereOnePassServesBothKernels) {
  EXPECT_TRUE(matches({.batch = 101, .length = 19, .features = 77, .units = 33, .masked = true}));
  for (const int source : {0, 1, 2, 3}) EXPECT_TRUE(matches({.batch = 23, .sources = {source}})) << source;
}

TEST_P(Recurrent, MatchesOnWideLayers) {
  EXPECT_TRUE(matches({.batch = 1, .length = 3, .features = 7, .units = 512}));
  EXPECT_TRUE(matches({.batch = 19, .length = 6, .features = 290, .units = 270}));
  EXPECT_TRUE(matches({.batch = 14, .length = 5, .features = 9, .units = 161, .vocabulary = 20}));
}

TEST_P(Recurrent, MatchesOnTokensWithAnyPadding) {
  for (const Padding padding : {Padding::none, Padding::before, Padding::after, Padding::everywhere}) {
    for (const bool sequences : {false, true}) {
      EXPECT_TRUE(matches({.batch = 31,
                           .length = 19,
                           .features = 11,
                           .units = 33,
                           .vocabulary = 300,
                           .padding = padding,
                           .sequences = sequences}))
          << static_cast<int>(padding);
    }
  }
  EXPECT_TRUE(matches({.batch = 1, .length = 1, .vocabulary = 1}));
  EXPECT_TRUE(matches({.batch = 40, .vocabulary = 2, .padding = Padding::none}));
}

TEST_P(Recurrent, SkipsMaskedStepsWhereverTheyLie) {
  for (const Padding padding : {Padding::none, Padding::before, Padding::after, Padding::everywhere}) {
    for (const int vocabulary : {0, 5}) {
      for (const std::int64_t batch : {1, 23, 70}) {
        EXPECT_TRUE(matches({.batch = batch,
                             .length = 21,
                             .features = 11,
                             .units = 33,
                             .vocabulary = vocabulary,
                             .padding = padding,
                             .initial = Initial::distinct,
                             .sequences = batch != 23,
                             .masked = true,
                             .sources = {0, 1, 2, 3, 4}}))
            << static_cast<int>(padding) << " " << vocabulary << " " << batch;
      }
    }
  }
  EXPECT_TRUE(matches({.batch = 14, .length = 5, .units = 161, .masked = true}));
  const Program program(GetParam(), {.batch = 30, .vocabulary = 9, .masked = true});
  EXPECT_EQ(program.count(cpu::recurrent::forward_op), 1);
  EXPECT_EQ(program.count(ir::gather_op) + program.count(ir::scatter_add_op), 0);
  EXPECT_TRUE(program.matches_decomposition());
}

TEST_P(Recurrent, SharesAPrefixOnlyBetweenEqualStates) {
  EXPECT_TRUE(matches({.batch = 30, .vocabulary = 9, .initial = Initial::distinct}));
  EXPECT_TRUE(matches({.batch = 30, .vocabulary = 9, .initial = Initial::two_kinds}));
}

TEST_P(Recurrent, GivesAnySubsetOfGradients) {
  const int last_state = GetParam() == &ir::lstm_op ? 5 : 4;
  for (const int vocabulary : {0, 9}) {
    for (const std::vector<int>& sources : {std::vector<int>{}, {0}, {1}, {2}, {3}, {last_state}}) {
      EXPECT_TRUE(matches({.vocabulary = vocabulary, .sources = sources}))
          << ::testing::PrintToString(sources);
    }
  }
}

TEST_P(Recurrent, AbsorbsTheLookupAndItsGradient) {
  const Program program(GetParam(), {.vocabulary = 9});
  EXPECT_EQ(program.count(cpu::recurrent::forward_op), 1);
  EXPECT_EQ(program.count(cpu::recurrent::backward_op), 1);
  EXPECT_EQ(program.count(ir::gather_op) + program.count(ir::scatter_add_op), 0);
}

TEST_P(Recurrent, AbsorbsALookupThatFeedsBothDirections) {
  Program program(GetParam(), {.vocabulary = 9, .sources = {}});
  Values operands = program.operands;
  operands[0] = ir::apply(ir::reverse_op, {operands[0]}, {.axes = {1}});
  const Values backwards = program.graph.add(*GetParam(), operands, {.sequences = false});
  program.differentiate(joined(program.outputs, backwards), subvector(program.sources, 0, 4));
  EXPECT_EQ(program.count(cpu::recurrent::forward_op), 2);
  EXPECT_EQ(program.count(ir::gather_op) + program.count(ir::scatter_add_op), 0);
  EXPECT_TRUE(program.matches_decomposition());
}

TEST_P(Recurrent, TreatsIdsOutOfRangeAsGatherDoes) {
  Program program(GetParam(), {.batch = 2, .length = 3, .vocabulary = 4});
  *std::ranges::find(program.arguments, int32, &Tensor::dtype) =
      Tensor(std::vector<std::int32_t>{-5, 0, 4, 3, 99, -1}, {2, 3});
  EXPECT_TRUE(program.matches_decomposition());
}

TEST_P(Recurrent, LeavesTheLookupAndItsGradientForOtherReaders) {
  Program read(GetParam(), {.vocabulary = 9});
  read.graph.results.push_back(read.operands[0]);
  EXPECT_TRUE(read.matches_decomposition());

  Program per_position(GetParam(), {.vocabulary = 9, .sources = {}});
  per_position.differentiate(per_position.outputs, {per_position.sources[0], per_position.operands[0]});
  EXPECT_TRUE(per_position.matches_decomposition());

  Program summed(GetParam(), {.vocabulary = 9, .sources = {}});
  summed.differentiate({summed.outputs[0], ir::tanh(summed.operands[0])}, {summed.sources[0]});
  EXPECT_TRUE(summed.matches_decomposition());
}

TEST_P(Recurrent, ServesTwoGradientsFromOneForwardPass) {
  Program program(GetParam(), {.vocabulary = 9});
  program.differentiate({program.outputs.back()}, subvector(program.sources, 0, 3));
  EXPECT_EQ(program.count(cpu::recurrent::forward_op), 1);
  EXPECT_TRUE(program.matches_decomposition());
}

TEST_P(Recurrent, HasTheGradientOfItsDecomposition) {
  for (const bool masked : {false, true}) {
    Program program(GetParam(), {.initial = Initial::distinct, .masked = masked, .sources = {}});
    const ir::Node& node = *program.outputs[0].node;
    const Values plain = node.op->decompose(node.inputs, node.attributes);
    program.graph.results = ir::vjp(program.outputs, program.outputs, program.sources);
    const Tensors fused = program.run();
    program.graph.results = ir::vjp(plain, plain, program.sources);
    EXPECT_TRUE(close(fused, program.run())) << masked;
  }
}

TEST_P(Recurrent, SaturatesAndKeepsANaNInItsRow) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Program program(GetParam(), {.batch = 4, .length = 2, .features = 1, .sources = {}});
  program.arguments[0] =
      Tensor(std::vector<float>{1e30F, -300, infinity, -infinity, std::nanf(""), 1, 1e-9F, 2}, {4, 2, 1});
  EXPECT_TRUE(program.matches_decomposition());
}

TEST_P(Recurrent, MatchesOnEveryInstructionSet) {
  const Program floats(GetParam(), {.features = 19, .units = 33}), tokens(GetParam(), {.vocabulary = 9});
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(floats.matches_decomposition()) << hwy::TargetName(target);
    EXPECT_TRUE(tokens.matches_decomposition()) << hwy::TargetName(target);
  }
}

TEST_P(Recurrent, RepeatsItselfExactlyOnAnyNumberOfThreads) {
  const Program program(GetParam(),
                        {.batch = 50, .length = 30, .features = 24, .units = 20, .vocabulary = 400});
  const Tensors expected = execute(*decomposed(program.graph), program.arguments);
  for (const int threads : {1, 2, 5}) {
    cpu::set_thread_count(threads);
    const Tensors first = program.run();
    EXPECT_TRUE(close(first, expected)) << threads;
    EXPECT_TRUE(close(program.run(), first, 0)) << threads;
  }
}

INSTANTIATE_TEST_SUITE_P(Cells, Recurrent, ::testing::Values(&ir::lstm_op, &ir::gru_op),
                         [](const auto& cell) { return std::string(cell.param->name); });

}  // namespace
}  // namespace octavo::testing
