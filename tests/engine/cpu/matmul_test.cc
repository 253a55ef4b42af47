#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <set>

#include "base/numbers.h"
#include "base/vectors.h"
#include "engine/buffer.h"
#include "engine/cpu/kernels/matmul/plan.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

using Floats = std::vector<float>;

Floats random_floats(std::int64_t count, double density, std::minstd_rand& random) {
  Floats values(count);
  const auto threshold = static_cast<unsigned>(density * 1000);
  for (float& x : values)
    x = random() % 1000 < threshold ? static_cast<float>(random() % 2048) / 1024 - 1 : 0;
  return values;
}

/// A matmul with its operands.
struct Case {
  Case(const Matmul& given, double a_density, double b_density) : matmul(given) {
    std::minstd_rand random(given.multiplications() + 1);
    a = random_floats(given.stack * given.rows * given.depth, a_density, random);
    b = random_floats(given.stack * given.depth * given.columns, b_density, random);
    if (given.arithmetic == Arithmetic::bfloat16) {
      for (Floats* operand : {&a, &b}) {
        for (float& x : *operand) x = from_bfloat16(to_bfloat16(x));
      }
    }
    bias = random_floats(given.columns, 1, random);
    relu_mask = random_floats(given.stack * given.rows * given.columns, 0.8, random);
  }

  Method method() const { return MatmulPlan(matmul).choose(a.data(), b.data()); }

  /// The result is written over the ReLU mask, and the scratch memory starts as NaNs.
  Floats run() {
    const Kernel kernel = is_thin(matmul) ? make_thin_matmul(matmul) : make_blocked_matmul(matmul);
    const engine::HostBuffer scratch(kernel.scratch_bytes + 64);
    std::memset(scratch.data(), 0xff, kernel.scratch_bytes + 64);
    Floats result = relu_mask;
    const auto bytes = [](Floats& values) {
      values.reserve(1);  // the engine gives an empty tensor an address too
      return reinterpret_cast<std::byte*>(values.data());
    };
    std::vector<std::byte*> inputs{bytes(a), bytes(b)}, outputs{bytes(result)};
    Floats packed(packed_floats(matmul.depth, matmul.columns, matmul.arithmetic));
    if (matmul.packed_b) {
      const engine::HostBuffer memory(product_scratch_bytes(matmul.depth, matmul.columns));
      pack_right(matmul.b({inputs, outputs}, 0), matmul.depth, matmul.columns, matmul.arithmetic,
                 packed.data(), memory.data());
    }
    if (matmul.has_bias) inputs.push_back(bytes(bias));
    if (matmul.has_relu_mask) inputs.push_back(bytes(result));
    if (matmul.packed_b) inputs.push_back(bytes(packed));
    kernel.run({inputs, outputs, scratch.data()});
    EXPECT_EQ(std::count(scratch.data() + kernel.scratch_bytes, scratch.data() + kernel.scratch_bytes + 64,
                         std::byte{0xff}),
              64);
    return result;
  }

  double expected(std::int64_t at) const {
    const Matmul& p = matmul;
    const std::int64_t column = at % p.columns, row = at / p.columns % p.rows,
                       index = at / p.columns / p.rows;
    const std::int64_t left = index * p.rows * p.depth + row * (p.transpose_a ? 1 : p.depth);
    const std::int64_t right = index * p.depth * p.columns + column * (p.transpose_b ? p.depth : 1);
    const std::int64_t left_step = p.transpose_a ? p.rows : 1, right_step = p.transpose_b ? 1 : p.columns;
    double sum = p.has_bias ? bias[column] : 0;
    for (std::int64_t k = 0; k < p.depth; ++k)
      sum += double{a[left + k * left_step]} * b[right + k * right_step];
    return (p.relu && sum < 0) || (p.has_relu_mask && relu_mask[at] <= 0) ? 0 : sum;
  }

  ::testing::AssertionResult matches_float64() {
    const Floats result = run();
    const double tolerance = 2e-7 * static_cast<double>(matmul.depth + 1);
    for (std::int64_t at = 0; at < std::ssize(result); ++at) {
      const double want = expected(at), got = result[at];
      if (got == want || std::abs(got - want) <= tolerance || (std::isnan(got) && std::isnan(want))) continue;
      return ::testing::AssertionFailure()
             << "element " << at << " is " << got << ", not " << want << ", in " << matmul.stack << " of "
             << matmul.rows << " x " << matmul.depth << " x " << matmul.columns << " with transposes "
             << matmul.transpose_a << matmul.transpose_b;
    }
    return ::testing::AssertionSuccess();
  }

  Matmul matmul;
  Floats a, b, bias, relu_mask;
};

/// Takes the transposes and what follows the matmul from the bits of `choice`.
Matmul with_options(Matmul matmul, unsigned choice) {
  for (bool* option :
       {&matmul.transpose_a, &matmul.transpose_b, &matmul.has_bias, &matmul.relu, &matmul.has_relu_mask}) {
    *option = choice % 2 == 1;
    choice /= 2;
  }
  return matmul;
}

/// Runs on every instruction set that both the build and the processor have.
class Matmuls : public ::testing::TestWithParam<std::int64_t> {
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam());
    set_thread_count(3);
  }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    set_thread_count(0);
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Matmuls, ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& test) { return hwy::TargetName(test.param); });

TEST_P(Matmuls, SmallAndEmptyShapes) {
  unsigned choice = 0;
  for (const std::int64_t rows : {0, 1, 2, 4, 5, 13}) {
    for (const std::int64_t depth : {0, 1, 7, 45}) {
      for (const std::int64_t columns : {0, 1, 3, 17, 70}) {
        for (int transposes = 0; transposes < 4; ++transposes, ++choice) {
          ASSERT_TRUE(
              Case(with_options({choice % 3, rows, depth, columns}, choice), 0.7, 1).matches_float64());
        }
      }
    }
  }
}

TEST_P(Matmuls, ThinOnesSharedByThreads) {
  for (unsigned choice = 28; choice < 32; ++choice) {
    for (const Matmul& shape : {Matmul{1, 3, 101, 3501}, Matmul{2, 1100, 481, 1}}) {
      ASSERT_TRUE(Case(with_options(shape, choice), 1, 1).matches_float64());
    }
  }
}

TEST_P(Matmuls, SkipsTheZerosOfEitherOperand) {
  for (unsigned transposes = 0; transposes < 4; ++transposes) {
    for (const double density : {0.0, 0.05, 0.3}) {
      const Matmul matmul = with_options({1, 123, 109, 127}, transposes + (density > 0.1 ? 28 : 0));
      Case left(matmul, density, 1), right(matmul, 1, density);
      EXPECT_EQ(left.method(), (Method{.swapped = false, .skips_zeros = true}));
      EXPECT_EQ(right.method(), (Method{.swapped = true, .skips_zeros = true}));
      ASSERT_TRUE(left.matches_float64());
      ASSERT_TRUE(right.matches_float64());
    }
    Case dense(with_options({1, 123, 109, 127}, transposes), 1, 1);
    EXPECT_FALSE(dense.method().skips_zeros);
    ASSERT_TRUE(dense.matches_float64());
  }
}

TEST_P(Matmuls, EveryAxisIsCut) {
  std::set<std::string> seen;
  unsigned choice = 0;
  for (const Matmul& shape : {Matmul{1, 1301, 19, 70}, Matmul{1, 13, 57, 1501}, Matmul{1, 11, 5003, 131},
                              Matmul{2, 7, 901, 601}, Matmul{5, 31, 67, 65}}) {
    for (const auto& [a_density, b_density] : {std::pair{1.0, 1.0}, {0.1, 1.0}, {1.0, 0.02}}) {
      Case test(with_options(shape, choice += 7), a_density, b_density);
      const Tiling tiling = MatmulPlan(test.matmul).tiling(test.method().swapped);
      if (tiling.rows.count() > 1) seen.insert("rows");
      if (tiling.depth.count() > 1) seen.insert("depth");
      if (tiling.columns.count() > 1) seen.insert("columns");
      if (tiling.depth.piece > tiling.block_depth) seen.insert("blocks");
      ASSERT_TRUE(test.matches_float64());
      ASSERT_EQ(test.run(), test.run());
    }
  }
  EXPECT_EQ(seen, (std::set<std::string>{"rows", "depth", "columns", "blocks"}));
}

TEST_P(Matmuls, DenseOnesInEitherArithmeticAndPackedOrNot) {
  unsigned choice = 0;
  for (Matmul shape :
       {Matmul{1, 5, 1, 2}, Matmul{1, 59, 33, 47}, Matmul{1, 9, 1601, 83}, Matmul{1, 7, 401, 1101},
        Matmul{1, 128, 30, 192}, Matmul{1, 12, 64, 32}, Matmul{1, 8, 37, 333}}) {
    for (int variant = 0; variant < 16; ++variant) {
      shape.arithmetic =
          variant / 4 % 2 == 1 && has_bfloat16_products() ? Arithmetic::bfloat16 : Arithmetic::fast;
      shape.packed_b = variant >= 8;
      ASSERT_TRUE(Case(with_options(shape, variant % 4 + 4 * (choice += 3)), 1, 1).matches_float64())
          << variant;
    }
  }
}

TEST_P(Matmuls, Bfloat16RoundsTheOperandsAndNotTheSums) {
  if (!has_bfloat16_products()) GTEST_SKIP() << "no bfloat16 instructions";
  Case test({.rows = 7, .depth = 301, .columns = 5, .arithmetic = Arithmetic::bfloat16}, 1, 1);
  std::ranges::fill(test.a, 1 + 0x1.8p-8F);
  std::ranges::fill(test.b, 1 + 0x1p-9F);
  EXPECT_EQ(test.run(), Floats(35, 301 * (1 + 0x1p-7F)));
}

TEST_P(Matmuls, EachResultOfALargeOneComesFromItsOwnRowAlone) {
  Case test({1, 1056, 512, 544}, 1, 1);
  const std::int64_t depth = test.matmul.depth, columns = test.matmul.columns;
  std::fill_n(test.a.begin(), depth, 0.0F);
  const Floats before = test.run();
  EXPECT_EQ(subvector(before, 0, columns), Floats(columns, 0));
  std::fill_n(test.a.begin(), depth, NAN);
  EXPECT_TRUE(subvector(test.run(), columns) == subvector(before, columns));
}

TEST_P(Matmuls, SkippedZerosHideNoNanOrInfinity) {
  using Limits = std::numeric_limits<float>;
  for (const float bad : {Limits::quiet_NaN(), Limits::infinity()}) {
    for (const bool swapped : {false, true}) {
      Case test(with_options({1, 120, 110, 125}, swapped ? 13 : 14), swapped ? 1 : 0.1, swapped ? 0.1 : 1);
      test.a[777] = test.b[4321] = test.a.back() = test.b.back() = bad;
      EXPECT_EQ(test.method(), (Method{swapped, true}));
      ASSERT_TRUE(test.matches_float64());
    }
  }
}

TEST_P(Matmuls, ScratchMemoryDoesNotGrowWithTheOperands) {
  for (const Matmul& shape : {Matmul{1, 200, 1 << 20, 256}, Matmul{1, 1 << 20, 200, 256},
                              Matmul{1, 200, 256, 1 << 20}, Matmul{1, 10'000, 10'000, 10'000}}) {
    EXPECT_LT(make_blocked_matmul(shape).scratch_bytes, thread_count() * (2 << 20));
  }
}

}  // namespace
}  // namespace octavo::cpu
