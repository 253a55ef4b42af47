// Statistics of everything random. The bounds are about five standard errors.

#include <cmath>

#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

double correlation(const Tensor& a, const Tensor& b) {
  return mean((a - mean(a)) * (b - mean(b))).item() / std::sqrt(variance(a) * variance(b));
}

class Random : public ::testing::Test {
  void SetUp() override { set_random_seed(11); }
};

TEST_F(Random, DropoutHasItsRateAndScale) {
  const Dropout layer(0.3);
  const Tensor x = ones({400, 250}), y = layer(x, {.training = true});
  EXPECT_NEAR(mean(equal(y, 0)).item(), 0.3, 0.008);
  EXPECT_TRUE(close(where(equal(y, 0), 1 / 0.7, y), x / 0.7));
  EXPECT_TRUE(close(layer(x), x, 0));
}

TEST_F(Random, MasksAreNewForEachStepSiteAndPosition) {
  const auto step = function([](const Tensor& x) { return Tensors{dropout(x, 0.5), dropout(x, 0.5)}; });
  const Tensor x = ones({400, 256});
  const Tensors first = step(x), second = step(x);
  EXPECT_NEAR(correlation(first[0], second[0]), 0, 0.016);
  EXPECT_NEAR(correlation(first[0], first[1]), 0, 0.016);
  EXPECT_NEAR(correlation(first[1], second[0]), 0, 0.016);
  for (const int axis : {0, 1}) {
    EXPECT_NEAR(correlation(slice(first[0], axis, 0, -1), slice(first[0], axis, 1, x.dim(axis))), 0, 0.016);
  }
  set_random_seed(11);
  EXPECT_TRUE(close(step(x), first, 0));
  set_random_seed(12);
  EXPECT_NEAR(correlation(step(x)[0], first[0]), 0, 0.016);
}

TEST_F(Random, EachStepOfAScanDrawsAnew) {
  const auto draw = [](const Tensors& carries, const Tensors&) {
    return ScanResult{carries, {random_uniform({10000})}};
  };
  const Tensor rows = scan(draw, {}, {}, {.length = 2}).outputs[0];
  EXPECT_NEAR(correlation(take(rows, 0), take(rows, 1)), 0, 0.05);
}

TEST_F(Random, ANoiseShapeSharesTheMask) {
  const Tensor y = dropout(ones({50, 7, 20}), 0.5, {none, 1, none});
  EXPECT_TRUE(close(min(y, {1}), max(y, {1}), 0));
  EXPECT_NEAR(mean(y).item(), 1, 0.16);
}

TEST_F(Random, UniformAndNormalHaveTheirMoments) {
  const Tensor uniform = random_uniform({100000}), normal = random_normal({100000});
  EXPECT_NEAR(mean(uniform).item(), 0.5, 0.005);
  EXPECT_NEAR(variance(uniform), 1.0 / 12, 0.0012);
  EXPECT_GE(min(uniform).item(), 0);
  EXPECT_LT(max(uniform).item(), 1);
  EXPECT_NEAR(mean(normal).item(), 0, 0.016);
  EXPECT_NEAR(variance(normal), 1, 0.023);
  EXPECT_NEAR(mean(square(square(normal))).item(), 3, 0.16);
}

TEST_F(Random, InitializersHaveKerassVariance) {
  const Shape kernel{3, 3, 50, 200};
  constexpr double fan_in = 450, fan_out = 1800, glorot = 2 / (fan_in + fan_out);
  struct Case {
    Initializer initializer;
    double variance, most_deviations;
  };
  const double uniform = std::sqrt(3), truncated = 2 / 0.8796, unbounded = 6;
  const std::vector<Case> cases{
      {"glorot_uniform", glorot, uniform},
      {"glorot_normal", glorot, truncated},
      {"he_uniform", 2 / fan_in, uniform},
      {"he_normal", 2 / fan_in, truncated},
      {"lecun_uniform", 1 / fan_in, uniform},
      {"lecun_normal", 1 / fan_in, truncated},
      {"random_uniform", 0.01 / 12, uniform},
      {"random_normal", 0.0025, unbounded},
      {"truncated_normal", 0.0025 * 0.7737, truncated},
      {VarianceScaling({.scale = 3, .mode = "fan_out", .distribution = "untruncated_normal"}), 3 / fan_out,
       unbounded},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(c.initializer.class_name());
    const Tensor values = c.initializer(kernel) / std::sqrt(c.variance);
    EXPECT_NEAR(mean(values).item(), 0, 0.017);
    EXPECT_NEAR(variance(values), 1, 0.024);
    EXPECT_LE(max(abs(values)).item(), c.most_deviations * 1.001);
    EXPECT_GE(max(abs(values)).item(), std::min(c.most_deviations, 3.5) * 0.99);
  }
}

TEST_F(Random, OrthogonalIsOrthogonalEitherWayRound) {
  const Tensor wide = Orthogonal({.gain = 2})({8, 32}), tall = Orthogonal()({32, 8});
  const Tensor identity = Initializer("identity")({8, 8});
  EXPECT_TRUE(close(identity, one_hot(arange(8), 8), 0));
  EXPECT_TRUE(close(matmul(wide, transpose(wide)), 4 * identity));
  EXPECT_TRUE(close(matmul(transpose(tall), tall), identity));
}

TEST_F(Random, WeightsDifferUnlessTheirInitializerIsSeeded) {
  const auto kernel = [](const Initializer& initializer) {
    return Sequential{Input({100}), Dense(100, {.kernel_initializer = initializer})}.get_weights()[0];
  };
  const RandomNormal unseeded, seeded({.seed = 4});
  EXPECT_NEAR(correlation(kernel(unseeded), kernel(unseeded)), 0, 0.05);
  EXPECT_TRUE(close(kernel(seeded), kernel(seeded), 0));
}

}  // namespace
}  // namespace octavo::testing
