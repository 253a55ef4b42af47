// Quick batches of one prediction run side by side.

#include <gmock/gmock.h>

#include <numeric>

#include "engine/cpu/parallel.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

class ManyBatches : public ::testing::Test {
 protected:
  static constexpr std::int64_t rows = 2001;
  static inline const PredictOptions in_fours{.batch_size = 4};

  void SetUp() override { cpu::set_thread_count(4); }
  void TearDown() override { cpu::set_thread_count(0); }
};

TEST_F(ManyBatches, KeepTheirOrder) {
  const Sequential model{Input({3}, int32), Embedding(50, 8), Flatten(), Dense(5)};
  const Tensor ids = index_tensor({rows, 3}, 50, 1);
  EXPECT_TRUE(close(model.predict(ids, in_fours), model(ids)));
}

TEST_F(ManyBatches, ReportTheFirstBadIdAndCanRunAgain) {
  const Sequential model{Input({1}, int32), Embedding(50, 8)};
  std::vector<std::int32_t> ids(rows, 7);
  const Tensor good(ids, {rows, 1});
  std::iota(ids.begin() + 1003, ids.end(), 60);
  EXPECT_TRUE(refuses([&] { model.predict(Tensor(ids, {rows, 1}), in_fours); }, "one is 60"));
  EXPECT_TRUE(close(model.predict(good, in_fours), model(good)));
}

TEST_F(ManyBatches, AllAppearInAProfile) {
  const Sequential model{Input({3}), Dense(5)};
  const Tensor x = normal_tensor({rows, 3}, 1);
  const Profiler profiler;
  model.predict(x, in_fours);
  EXPECT_THAT(profiler.summary(), ::testing::ContainsRegex("fused_matmul [^\n]* 501 "));
}

TEST_F(ManyBatches, TakeTurnsIfTheyHandOnAState) {
  const Sequential model{Input({2, 3}, float32, {.batch_size = 4}), GRU(3, {.stateful = true})};
  const Tensor x = normal_tensor({rows - 1, 2, 3}, 1), together = model.predict(x, in_fours);
  model.reset_state();
  for (std::int64_t first = 0; first < x.dim(0); first += 4) {
    ASSERT_TRUE(close(model.predict_on_batch(slice(x, 0, first, first + 4))[0],
                      slice(together, 0, first, first + 4)));
  }
}

}  // namespace
}  // namespace octavo::testing
