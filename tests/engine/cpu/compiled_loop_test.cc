// Compiled loops against the vector loops that they stand for.

#include "engine/cpu/fused/compiled_loop.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace octavo::cpu {
namespace {

constexpr std::int64_t lane_count = 3 * lane_multiple;
using Lanes = std::vector<Lane>;

struct Signature {
  const ir::Op* op;
  std::vector<DType> operands;
  DType result;
};

std::vector<Signature> compiled_signatures() {
  std::vector<Signature> all{{&ir::select_op, {boolean, float32, float32}, float32},
                             {&ir::convert_op, {boolean}, float32},
                             {&ir::convert_op, {int32}, float32},
                             {&ir::add_op, {int32, int32}, int32}};
  const auto add = [&](std::initializer_list<const ir::Op*> ops, int count, DType operand, DType result) {
    for (const ir::Op* op : ops) all.push_back({op, std::vector(count, operand), result});
  };
  add({&ir::negate_op, &ir::abs_op, &ir::sqrt_op, &ir::sigmoid_op}, 1, float32, float32);
  add({&ir::add_op, &ir::subtract_op, &ir::multiply_op, &ir::divide_op, &ir::maximum_op, &ir::minimum_op}, 2,
      float32, float32);
  add({&ir::equal_op, &ir::less_op, &ir::less_equal_op}, 2, float32, boolean);
  add({&ir::and_op, &ir::or_op}, 2, boolean, boolean);
  add({&ir::hash_op, &ir::shift_right_op}, 2, uint32, uint32);
  return all;
}

/// A random plan, with the lanes that it starts from and those that the vector loops make of them.
class RandomLoop {
 public:
  RandomLoop(unsigned seed, int steps) : random_(seed) {
    const std::vector<Signature> signatures = compiled_signatures();
    for (int i = 0; i < steps; ++i) add_step(signatures[random_() % signatures.size()]);
    plan_.steps.back().is_stored = true;
  }

  ::testing::AssertionResult matches() {
    std::vector<const Lane*> table;
    for (const Lanes& lanes : memory_) table.push_back(lanes.data());
    compile_loop(plan_)->run(table.data(), lane_count);
    for (const LoopPlan::Step& step : plan_.steps) {
      for (std::int64_t i = 0; step.is_stored && i < lane_count; ++i) {
        const Lane got = memory_[step.target][i], wanted = expected_[step.target][i];
        if (got == wanted || (dtypes_[step.target] == float32 && is_nan(got) && is_nan(wanted))) continue;
        return ::testing::AssertionFailure()
               << "op " << static_cast<int>(step.op) << " gave " << std::hex << got << ", not " << wanted;
      }
    }
    return ::testing::AssertionSuccess();
  }

 private:
  static bool is_nan(Lane lane) { return std::isnan(std::bit_cast<float>(lane)); }

  Lane random_lane(DType dtype) {
    using Limits = std::numeric_limits<float>;
    constexpr std::array rare{
        0.0F, -0.0F, 1.0F, 100.0F, -100.0F, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
    if (dtype == boolean) return random_() % 2 == 0 ? 0 : ~Lane{0};
    if (dtype != float32) return random_() % 2 == 0 ? random_() : random_() % 40;
    return std::bit_cast<Lane>(random_() % 8 == 0 ? rare[random_() % rare.size()]
                                                  : std::normal_distribution<float>(0, 3)(random_));
  }

  int add_slot(DType dtype, const Lanes& before, const Lanes& after) {
    dtypes_.push_back(dtype);
    memory_.push_back(before);
    expected_.push_back(after);
    return static_cast<int>(dtypes_.size()) - 1;
  }

  int add_input(DType dtype) {
    using Hint = LoopPlan::Hint;
    const auto kind = random_() % 6;
    Lanes lanes(lane_count, kind == 0 ? 0 : random_lane(dtype));
    if (kind > 2) std::ranges::generate(lanes, [&] { return random_lane(dtype); });
    const int slot = add_slot(dtype, lanes, lanes);
    constexpr std::array hints{Hint::zero, Hint::number, Hint::scalar, Hint::streamed};
    if (kind < hints.size()) plan_.hints[slot] = kind == 1 && is_nan(lanes[0]) ? Hint::scalar : hints[kind];
    return slot;
  }

  int choose_operand(DType dtype) {
    for (int attempt = 0; attempt < 3 && !dtypes_.empty(); ++attempt) {
      if (const auto slot = static_cast<int>(random_() % dtypes_.size()); dtypes_[slot] == dtype) return slot;
    }
    return add_input(dtype);
  }

  void add_step(const Signature& signature) {
    std::array<int, 3> operands{};
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands[i] = i < signature.operands.size() ? choose_operand(signature.operands[i]) : operands[i - 1];
    Lanes result(lane_count);
    find_lane_loop(*signature.op, signature.operands[0], signature.result)(
        expected_[operands[0]].data(), expected_[operands[1]].data(), expected_[operands[2]].data(),
        result.data(), lane_count);
    plan_.steps.push_back({find_lane_op(*signature.op, signature.operands[0], signature.result).value(),
                           operands, add_slot(signature.result, Lanes(lane_count), result),
                           random_() % 2 == 0});
  }

  std::mt19937 random_;
  LoopPlan plan_;
  std::vector<DType> dtypes_;
  std::vector<Lanes> memory_, expected_;
};

class CompiledLoops : public ::testing::Test {
  void SetUp() override {
    if (lanes_per_vector() < 8) GTEST_SKIP() << "no AVX2";
  }
};

/// The long ones have more values, scalars and addresses than there are registers.
TEST_F(CompiledLoops, GiveTheBitsOfTheVectorLoops) {
  for (unsigned seed = 0; seed < 600; ++seed)
    ASSERT_TRUE(RandomLoop(seed, 1 + static_cast<int>(seed % 64)).matches()) << "seed " << seed;
}

TEST_F(CompiledLoops, AreSharedByEqualPlans) {
  const LoopPlan sum{{{LaneOp::add, {0, 1, 1}, 2, true}}, {}};
  const LoopPlan product{{{LaneOp::multiply, {0, 1, 1}, 2, true}}, {}};
  const auto first = compile_loop(sum);
  EXPECT_EQ(compile_loop(sum), first);
  EXPECT_NE(compile_loop(product), first);
}

}  // namespace
}  // namespace octavo::cpu
