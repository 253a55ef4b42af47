// Each of the engine's own convolution algorithms, called directly so that no cost rule can route around it.

#include <fmt/core.h>
#include <hwy/targets.h>

#include <cmath>
#include <cstring>

#include "base/vectors.h"
#include "engine/buffer.h"
#include "engine/cpu/conv_reference.h"
#include "engine/cpu/kernels/conv/method.h"
#include "engine/cpu/kernels/conv/spectral.h"
#include "engine/cpu/parallel.h"
#include "octavo/ops.h"
#include "octavo/precision.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using cpu::conv::Algorithm;
using cpu::conv::Family;
using cpu::conv::Geometry;
using cpu::conv::Method;

cpu::conv::WindowAxis axis(std::int64_t input, std::int64_t taps, std::int64_t low = 0, std::int64_t high = 0,
                           std::int64_t stride = 1, std::int64_t dilation = 1) {
  return {input, (input + low + high - (taps - 1) * dilation - 1) / stride + 1, taps, stride, dilation, low,
          high};
}

Geometry geometry(std::int64_t batch, const cpu::conv::WindowAxis& height, const cpu::conv::WindowAxis& width,
                  std::int64_t channels, std::int64_t filters, std::int64_t groups = 1) {
  return {batch, channels, filters, groups, {}, height, width};
}

/// Results and scratch memory start as NaN, so whatever is read before it is written shows.
Tensors run_kernel(const cpu::Kernel& kernel, const Tensors& inputs, const Tensors& like) {
  std::vector<std::byte*> in, out;
  std::vector<std::vector<float>> values;
  for (const Tensor& input : inputs) in.push_back(static_cast<std::byte*>(const_cast<void*>(input.data())));
  for (const Tensor& result : like)
    out.push_back(reinterpret_cast<std::byte*>(values.emplace_back(result.size(), NAN).data()));
  engine::HostBuffer scratch(kernel.scratch_bytes);
  std::memset(scratch.data(), 0xff, kernel.scratch_bytes);
  kernel.run({in, out, scratch.data()});
  Tensors results;
  for (std::size_t i = 0; i < like.size(); ++i) results.emplace_back(values[i], like[i].shape());
  return results;
}

struct ConvCase {
  explicit ConvCase(const Geometry& geometry)
      : g(geometry),
        x(normal_tensor({g.batch, g.height.input, g.width.input, g.channels}, 1)),
        w(normal_tensor({g.height.taps, g.width.taps, g.channels / g.groups, g.filters}, 2)),
        cotangent(normal_tensor({g.batch, g.height.output, g.width.output, g.filters}, 3)),
        expected(reference_conv(g, x, w, cotangent)) {}

  /// The output and both gradients.
  Tensors run(const Method& method) const {
    cpu::conv::Convolution forward{g}, backward{g, true, true};
    forward.arithmetic = backward.arithmetic = arithmetic;
    return joined(run_kernel(make_convolution(forward, method), {x, w}, {cotangent}),
                  run_kernel(make_convolution(backward, method), {cotangent, x, w}, {x, w}));
  }

  void check(const Method& method, double tolerance = 2e-5) const {
    SCOPED_TRACE(to_string(method) + " on " + to_string(x.shape()) + " with " + to_string(w.shape()));
    EXPECT_TRUE(close(run(method), expected, tolerance));
    EXPECT_TRUE(close(run_kernel(make_convolution({g, true, false}, method), {cotangent, w}, {x})[0],
                      expected[1], tolerance));
    EXPECT_TRUE(close(run_kernel(make_convolution({g, false, true}, method), {cotangent, x}, {w})[0],
                      expected[2], tolerance));
  }

  Geometry g;
  Tensor x, w, cotangent;
  Tensors expected;
  cpu::Arithmetic arithmetic = cpu::Arithmetic::fast;
};

Method square(Family family, std::int64_t outputs, std::int64_t points) {
  const cpu::conv::Scheme scheme{family, outputs, points};
  return {Algorithm::spectral, {scheme, scheme}};
}

/// Runs every scheme of each axis beside some scheme of the other.
void check_every_scheme(const Geometry& g) {
  const ConvCase problem(g);
  const auto heights = schemes_for(g.height), widths = schemes_for(g.width);
  for (std::size_t i = 0; i < std::max(heights.size(), widths.size()); ++i) {
    problem.check({Algorithm::spectral, {heights[i % heights.size()], widths[(i + 3) % widths.size()]}});
  }
}

TEST(SpectralConv, EverySchemeMatchesLoops) {
  check_every_scheme(geometry(3, axis(9, 3, 1, 1), axis(11, 3), 19, 21));
  check_every_scheme(geometry(2, axis(7, 5, 2, 2), axis(10, 4, 1, 2), 3, 35));
  check_every_scheme(geometry(2, axis(8, 2, 0, 1), axis(9, 7, 6, 3), 17, 5));
  check_every_scheme(geometry(3, {}, axis(41, 9, 8, 0), 16, 8));
  check_every_scheme(geometry(2, axis(9, 3), axis(4, 1), 8, 24));
}

void check_thread_counts(const Geometry& g, const Method& method) {
  const ConvCase problem(g);
  const int threads = cpu::thread_count();
  cpu::set_thread_count(1);
  const Tensors alone = problem.run(method);
  cpu::set_thread_count(3);
  EXPECT_TRUE(close(problem.run(method), alone, 0));
  problem.check(method);
  cpu::set_thread_count(threads);
}

TEST(SpectralConv, SumsOverBlocksAndTeamsWhateverTheThreadCount) {
  const Method method = square(Family::winograd, 2, 4);
  const Geometry few = geometry(5, axis(17, 3, 1, 1), axis(45, 3), 9, 10),
                 many = geometry(11, few.height, few.width, 9, 10);
  const auto shared = choose_blocking({few, true, true}, method.schemes),
             apart = choose_blocking({many, true, true}, method.schemes);
  EXPECT_EQ(shared.chunks, 1);
  EXPECT_GT(apart.chunks, 1);
  EXPECT_LT(std::max(shared.strips, apart.strips), 9) << "an image's strips should span several blocks";
  check_thread_counts(few, method);
  check_thread_counts(many, method);
}

TEST(SpectralConv, GivesExactZerosForBlankWindows) {
  ConvCase problem(geometry(2, axis(12, 3, 1, 1), axis(13, 3), 17, 16));
  problem.x = where(normal_tensor({2, 12, 13, 1}, 4) > 1.3, relu(problem.x), 0);
  const Tensor blank = equal(reference_conv(problem.g, problem.x, problem.w, problem.cotangent)[0], 0);
  ASSERT_GT(mean(blank).item(), 0.2);
  for (const Method& method : {square(Family::winograd, 6, 8), square(Family::fourier, 7, 9)}) {
    EXPECT_TRUE(close(cast(equal(problem.run(method)[0], 0), float32), cast(blank, float32), 0));
  }
}

/// The errors are recorded as properties, which --gtest_output=json shows.
TEST(SpectralConv, StaysWithinItsStatedError) {
  const auto check = [](const ConvCase& problem, const Method& method, double limit) {
    const Tensors actual = problem.run(method);
    EXPECT_TRUE(close(actual, problem.expected, limit)) << to_string(method);
    std::string errors;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const Tensor &expected = problem.expected[i], difference = actual[i] - expected;
      errors += fmt::format("{:.1e} ", sqrt(sum(difference * difference) / sum(expected * expected)).item());
    }
    RecordProperty(to_string(method), errors);
  };
  const ConvCase three(geometry(1, axis(14, 3), axis(14, 3), 128, 64)),
      five(geometry(1, axis(14, 5, 2, 2), axis(14, 5, 2, 2), 64, 32));
  check(three, square(Family::winograd, 2, 4), 1e-6);
  check(three, square(Family::winograd, 4, 6), 3e-6);
  check(three, square(Family::winograd, 6, 8), 1e-5);
  check(five, square(Family::winograd, 4, 8), 1e-5);
  check(five, square(Family::fourier, 14, 16), 1e-6);
  check(five, {Algorithm::patches}, 2e-6);
}

TEST(PatchConv, MatchesLoops) {
  const Method method{Algorithm::patches};
  check_thread_counts(geometry(67, axis(6, 5, 2, 2), axis(7, 5, 2, 2), 1, 19), method);
  ConvCase(geometry(2, axis(33, 3), axis(29, 2, 0, 1), 3, 40)).check(method);
  ConvCase(geometry(3, axis(14, 3, 0, 1, 2), axis(12, 4, 1, 0, 3), 19, 17)).check(method);
  ConvCase(geometry(2, axis(9, 3, 2, 2, 1, 2), axis(10, 2, 0, 0, 1, 3), 2, 3)).check(method);
  ConvCase(geometry(2, {}, axis(50, 7, 6, 0), 5, 16)).check(method);
}

TEST(GatheredConv, MatchesLoops) {
  const Method method{Algorithm::gathered};
  ConvCase(geometry(3, axis(14, 3, 0, 1, 2), axis(12, 4, 1, 0, 3), 19, 17)).check(method);
  ConvCase(geometry(2, axis(9, 1, 0, 0, 2), axis(8, 1, 0, 0, 2), 70, 33)).check(method);
  ConvCase(geometry(2, axis(13, 3, 4, 5, 4, 2), axis(15, 4, 3, 3, 2, 3), 2, 3)).check(method);
  ConvCase(geometry(2, axis(2, 3, 1, 1, 3), axis(20, 7, 3, 3, 2), 3, 16)).check(method);
  ConvCase(geometry(3, axis(12, 3, 1, 1), axis(13, 3, 1, 1), 51, 67)).check(method);
  ConvCase(geometry(2, {}, axis(50, 7, 6, 0), 5, 1)).check(method);
}

TEST(GatheredConv, RoundsOnlyItsOperandsToBfloat16) {
  ConvCase problem(geometry(2, axis(11, 3, 1, 1, 2), axis(13, 3, 1, 1), 91, 21));
  for (Tensor* x : {&problem.x, &problem.w, &problem.cotangent}) *x = cast(cast(*x, bfloat16), float32);
  problem.expected = reference_conv(problem.g, problem.x, problem.w, problem.cotangent);
  if (cpu::has_bfloat16_products()) problem.arithmetic = cpu::Arithmetic::bfloat16;
  EXPECT_TRUE(close(problem.run({Algorithm::gathered}), problem.expected, 2e-5));
}

TEST(ConvMethods, KeepANanWithinItsWindowsAtTheHighestPrecision) {
  std::vector<float> pixels(std::size_t{2} * 24 * 24 * 32, 1);
  pixels[std::size_t{9 * 24 + 9} * 32] = NAN;
  const MatmulPrecision usual = matmul_precision();
  set_matmul_precision(MatmulPrecision::highest);
  const Tensor y = conv(Tensor(pixels, {2, 24, 24, 32}), normal_tensor({3, 3, 32, 32}, 1));
  EXPECT_EQ(sum(cast(not_equal(y, y), float32)).item(), 3 * 3 * 32);
  set_matmul_precision(usual);
}

TEST(DepthwiseConv, MatchesLoops) {
  const Method method{Algorithm::depthwise};
  check_thread_counts(geometry(35, axis(6, 3, 1, 1), axis(11, 3, 1, 1), 23, 23, 23), method);
  ConvCase(geometry(2, axis(14, 3, 0, 1, 2), axis(31, 5, 1, 2, 2), 32, 32, 32)).check(method);
  ConvCase(geometry(2, axis(9, 1, 0, 0, 3), axis(13, 2, 0, 0, 4), 3, 3, 3)).check(method);
  ConvCase(geometry(2, axis(3, 3, 4, 4, 1, 4), axis(10, 3, 3, 3, 2, 3), 5, 5, 5)).check(method);
  ConvCase(geometry(1, {}, axis(50, 7, 6, 0), 17, 17, 17)).check(method);
}

TEST(ConvMethods, AreRightOnEveryInstructionSet) {
  const ConvCase problem(geometry(2, axis(7, 3, 1, 1), axis(9, 3), 21, 37));
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    problem.check(square(Family::winograd, 4, 6));
    problem.check(square(Family::fourier, 7, 9));
    problem.check({Algorithm::patches});
    problem.check({Algorithm::gathered});
    ConvCase(geometry(2, axis(7, 3, 1, 1), axis(11, 3), 21, 21, 21)).check({Algorithm::depthwise});
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace octavo::testing
