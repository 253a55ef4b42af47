// The shortcuts that fused kernels take.

#include <cmath>

#include "base/vectors.h"
#include "engine/cpu/schedule.h"
#include "engine/graphs.h"
#include "ir/build.h"
#include "octavo/function.h"
#include "octavo/ops.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace octavo::testing {
namespace {

TEST(TileProgram, HashesAsTheDecompositionDoes) {
  const Tensor x = cast(index_tensor({999}, 1 << 30, 1), uint32),
               key = cast(index_tensor({999}, 1 << 30, 2), uint32) * 4;
  const Tensor whole = lift([](ir::Value a, ir::Value b) { return ir::binary(ir::hash_op, a, b); }, x, key);
  const Tensor parts = lift(
      [](ir::Value a, ir::Value b) {
        return ir::hash_op.decompose({a, b}, {})[0];
      },
      x, key);
  EXPECT_EQ(whole.to_vector<std::uint32_t>(), parts.to_vector<std::uint32_t>());
}

/// The reduction makes pieces begin at multiples of 7, in the middle of the repeated vector.
TEST(TileProgram, KeepsARepeatedVectorInPhaseAcrossPieces) {
  constexpr std::int64_t rows = 32'000, width = 7, period = 16;
  const Tensor x = normal_tensor({rows * width / period, period}, 1), bias = normal_tensor({period}, 2);
  const std::vector<float> xs = x.to_vector(), biases = bias.to_vector();
  std::vector<float> sums(rows);
  for (std::int64_t i = 0; i < rows * width; ++i) sums[i / width] += xs[i] + biases[i % period];
  const auto fused = function([](const Tensor& a, const Tensor& b) {
    return sum(reshape(a + b, {rows, width}), {1});
  });
  EXPECT_TRUE(close(fused(x, bias), Tensor(sums, {rows})));
}

TEST(TileProgram, RepeatsAVectorOfAnyWidthWithinEachImage) {
  const auto fused = function([](const Tensor& a, const Tensor& gate, const Tensor& bias) {
    const Tensor y = a * gate + bias;
    return Tensors{y, sum(y, {1}), sum(y * a, {0, 1})};
  });
  for (const std::int64_t width : {24, 77, 1100}) {
    const std::int64_t images = 3, pixels = 70'000 / width;
    const Tensor x = normal_tensor({images, pixels, width}, 1), gate = normal_tensor({images, 1, width}, 2),
                 bias = normal_tensor({width}, 3);
    const std::vector<float> xs = x.to_vector(), gates = gate.to_vector(), biases = bias.to_vector();
    std::vector<float> ys, by_image(images * width), overall(width);
    for (std::int64_t i = 0; i < x.size(); ++i) {
      const std::int64_t place = i / (pixels * width) * width + i % width;
      ys.push_back(xs[i] * gates[place] + biases[i % width]);
      by_image[place] += ys[i];
      overall[i % width] += ys[i] * xs[i];
    }
    EXPECT_TRUE(close(fused(x, gate, bias),
                      {Tensor(ys, x.shape()), Tensor(by_image, {images, width}), Tensor(overall, {width})}));
  }
}

TEST(TileProgram, ComputesErfToAFewUnitsInTheLastPlace) {
  std::vector<float> xs{1e-20F, 1e30F, -std::numeric_limits<float>::infinity()};
  for (int i = -5000; i <= 5000; ++i) xs.push_back(static_cast<float>(i) / 1000);
  const std::vector<float> ys = erf(Tensor(xs, {std::ssize(xs)})).to_vector();
  for (std::size_t i = 0; i < xs.size(); ++i)
    ASSERT_NEAR(ys[i], std::erf(double{xs[i]}), 4e-7 * std::abs(ys[i])) << xs[i];
  EXPECT_TRUE(std::isnan(erf(full({1}, std::nan(""))).to_vector()[0]));
}

/// With 64 elements or more it is compiled, and with fewer it is not.
TEST(TileProgram, ComputesTheSigmoidToAFewUnitsInTheLastPlace) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const int count : {29, 8'000}) {
    std::vector<float> xs{std::nanf(""), infinity, -infinity, -200, 0};
    for (int i = -count; i < count; ++i) xs.push_back(80 * static_cast<float>(i) / static_cast<float>(count));
    const std::vector<float> ys = sigmoid(Tensor(xs, {std::ssize(xs)})).to_vector();
    EXPECT_TRUE(std::isnan(ys[0]));
    EXPECT_EQ(subvector(ys, 1, 4), (std::vector<float>{1, 0, 0, 0.5}));
    for (std::size_t i = 5; i < xs.size(); ++i)
      ASSERT_NEAR(ys[i], 1 / (1 + std::exp(-double{xs[i]})), 5e-7 * ys[i]) << xs[i];
  }
}

TEST(TileProgram, SharesOnePassAmongSumsAndRecomputesWhatIsCheap) {
  constexpr std::int64_t rows = 9'001, width = 48;
  const Tensor x = normal_tensor({rows, width}, 1), g = normal_tensor({rows, width}, 2);
  const std::vector<float> xs = x.to_vector(), gs = g.to_vector();
  for (const std::int64_t axis : {0, 1}) {
    const std::int64_t kept = axis == 0 ? width : rows;
    std::vector<float> firsts(kept), seconds(kept), tripled;
    for (std::int64_t i = 0; i < rows * width; ++i) {
      firsts[axis == 0 ? i % width : i / width] += gs[i];
      seconds[axis == 0 ? i % width : i / width] += gs[i] * (xs[i] - 2);
      tripled.push_back((xs[i] - 2) * 3);
    }
    ir::Graph graph;
    const ir::Values in = graph.add_parameters({type_of(x), type_of(g)});
    const ir::Value shifted = in[0] - 2;
    graph.results = {shifted * 3, ir::sum(in[1], {axis}), ir::sum(in[1] * shifted, {axis})};
    const std::vector<cpu::Step> steps = cpu::schedule(graph, 1);
    ASSERT_EQ(steps.size(), 2);
    EXPECT_EQ(steps[0].outputs.size(), 1);  // `shifted` is not kept
    EXPECT_TRUE(close(Compiled(graph, {Device()})({{x, g}})[0],
                      {Tensor(tripled, {rows, width}), Tensor(firsts, {kept}), Tensor(seconds, {kept})}));
  }
}

TEST(TileProgram, SumsAnInputBeforeAnUpdateInPlaceChangesIt) {
  const Tensor x = index_tensor({64, 64}, 100, 1);
  ir::Graph graph;
  const ir::Value old = graph.add_parameters({type_of(x)})[0], tripled = old * 3;
  graph.results = {tripled, ir::sum(tripled, {0}), ir::sum(old, {0})};
  std::vector<Tensors> owned{{x + 0}};
  EXPECT_TRUE(close(Compiled(graph, {Device()}, {{0, 0}})(std::move(owned))[0],
                    {x * 3, sum(x, {0}) * 3, sum(x, {0})}));
}

TEST(TileProgram, RecomputesOnlyAFewLinksOfALongChain) {
  ir::Graph graph;
  ir::Value link = graph.add_parameters({{float32, {1 << 19}}})[0];
  constexpr std::size_t links = 40;
  for (std::size_t i = 0; i < links; ++i) {
    link = link * 3;
    graph.results.push_back(ir::apply(ir::exp_op, {link}));
  }
  std::size_t stored = 0;
  for (const cpu::Step& step : cpu::schedule(graph, 1)) stored += step.outputs.size();
  EXPECT_GE(stored - links, links / 6);
  EXPECT_LE(stored - links, links / 4);
}

}  // namespace
}  // namespace octavo::testing
