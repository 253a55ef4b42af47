#include "octavo/octavo.h"
#include "support/clusters.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

class Strategies : public ::testing::TestWithParam<Cluster> {
 protected:
  const Strategy strategy = GetParam().connect();
  const int replicas = strategy.num_replicas_in_sync();
};
INSTANTIATE_TEST_SUITE_P(Clusters, Strategies, ::testing::ValuesIn(replicated_clusters()));

TEST_P(Strategies, RunReduceAndGather) {
  const PerReplica tens = strategy.distribute_values_from_function(
      [](const InputContext& context) { return Tensor(10 * context.replica_id); });
  const auto step = function([](const Tensor& own, const Tensor& shared) {
    return Tensors{own + shared + replica_id(), all_reduce(own), all_gather(own)};
  });
  const std::vector<PerReplica> results = strategy.run(step, tens, Tensor(1));
  const Tensor ids = arange(replicas);
  EXPECT_EQ(results[0].values.back().device(), strategy.devices().back());
  EXPECT_TRUE(close(strategy.gather(results[0]), ids * 11 + 1));
  EXPECT_TRUE(close(strategy.reduce(Reduction::sum, results[0]), sum(ids * 11 + 1)));
  EXPECT_TRUE(close(strategy.reduce(Reduction::mean, results[1]), cast(sum(ids * 10), float32)));
  EXPECT_TRUE(close(results[2].values.back(), ids * 10));
}

TEST_P(Strategies, AGlobalBatchOfAnySizeComesBackWhole) {
  const Tensor x = normal_tensor({11, 2}, 1);
  const Batch batch = strategy.distribute(x);
  const auto step = function([](const Tensor& rows) {
    return Tensors{rows * 2, average_loss(rows), average_loss(rows, 22)};
  });
  const std::vector<PerReplica> results = strategy.run(step, batch);
  EXPECT_TRUE(close(strategy.gather(results[0], batch), x * 2));
  EXPECT_TRUE(close(strategy.reduce(Reduction::mean, results[0], batch), mean(x * 2, {0})));
  EXPECT_TRUE(close(strategy.reduce(Reduction::sum, results[1]), mean(x)));
  EXPECT_TRUE(close(strategy.reduce(Reduction::sum, results[2]), mean(x) / 2));
}

TEST_P(Strategies, ReplicasMayHaveDatasetsOfDifferentLengths) {
  const Mean seen;
  const auto step = function([&](const Tensor& rows) { seen.update_state(rows); });
  double total = 0, count = 0;
  DistributedIterator batches = strategy.distribute_datasets_from_function([&](const InputContext& context) {
    const int rows = 3 + 2 * context.replica_id;
    total += rows * context.replica_id;
    count += rows;
    return Dataset::from_tensor_slices(full({rows}, context.replica_id))
        .batch(context.per_replica_batch_size(4 * replicas));
  });
  EXPECT_EQ(strategy.run_steps(step, batches, 100), (2 * replicas + 4) / 4);
  EXPECT_NEAR(seen.result().item(), total / count, 1e-5);
}

TEST_P(Strategies, ARemainderOfStepsCompilesNothing) {
  const Variable total(zeros({}));
  const auto step =
      function([&](const Tensor& rows) { total.assign_add(all_reduce(sum(zero_padding_rows(rows)))); });
  DistributedIterator batches =
      strategy.distribute(Dataset::from_tensor_slices(cast(arange(100), float32)).shuffle(100).batch(9));
  strategy.run_steps(step, batches, 7);
  const std::size_t compiled = compilations().size();
  strategy.run_steps(step, batches, 5);
  EXPECT_EQ(compilations().size(), compiled);
  EXPECT_FALSE(batches.has_next());
  EXPECT_EQ(total.value().item(), 4950);
}

TEST_P(Strategies, ArgumentsMayFollowTheBatchAndAPassMayRestart) {
  const Variable total(zeros({}));
  const auto step = function([&](const Tensor& rows, const Tensor& scale) {
    total.assign_add(all_reduce(sum(zero_padding_rows(rows))) * scale);
  });
  DistributedIterator batches = strategy.distribute(Dataset::from_tensor_slices(ones({11, 2, 2})).batch(4));
  strategy.run(step, batches.next(), 1.0);
  strategy.run_steps(step, batches, 4, 10.0);
  batches.restart();
  strategy.run_steps(step, batches, 4, 100.0);
  EXPECT_EQ(total.value().item(), 4 * (4 + 70 + 1100));
}

TEST_P(Strategies, MirroredVariablesCannotDriftApart) {
  if (replicas == 1) GTEST_SKIP() << "one replica has nothing to differ from";
  const Variable total(zeros({}), {.name = "total"});
  const auto step = function([&](const Tensor& rows) { total.assign_add(sum(rows)); });
  EXPECT_TRUE(refuses([&] { strategy.run(step, strategy.distribute(ones({24}))); }, "'total' is mirrored"));
  strategy.run(step, ones({24}));
  EXPECT_EQ(total.value().item(), 24);
}

TEST_P(Strategies, LoopsOfDifferentLengthsMayNotHoldCollectives) {
  if (replicas == 1) GTEST_SKIP() << "one replica has nothing to differ from";
  using Change = std::function<Tensor(const Tensor&)>;
  const auto count_up = [&](const Change& limit, const Change& next) {
    const auto step = function([&](const Tensor& zero) {
      return while_loop([&](const Tensors& x) { return x[0] < limit(x[0]); },
                        [&](const Tensors& x) { return Tensors{next(x[0])}; }, {zero})[0];
    });
    return strategy.gather(strategy.run(step, Tensor(0)));
  };
  const Change own = [](const Tensor&) { return replica_id(); }, alone = [](const Tensor&x) { return x + 1; };
  const Change agreed = [](const Tensor&) { return all_reduce(replica_id() * 0 + 1); };
  const Change together = [](const Tensor& x) { return all_reduce(x + 1); };
  EXPECT_TRUE(close(count_up(own, alone), arange(replicas)));
  EXPECT_TRUE(close(count_up(agreed, together), full({replicas}, replicas, int32)));
  EXPECT_TRUE(refuses([&] { count_up(own, together); }, "may differ between replicas"));
}

TEST(Placement, AComputationRunsWhereItIsPut) {
  const Device device = list_logical_devices("xla-cpu", 8)[3];
  EXPECT_EQ(device.name(), "/XLA_CPU:3");
  const Tensor a = normal_tensor({2, 3}, 1), expected = matmul(a, transpose(a));
  const Tensor placed = [&] {
    const DeviceScope scope(device);
    return matmul(a, transpose(a));
  }();
  EXPECT_EQ(expected.device().name(), "/CPU:0");
  EXPECT_EQ(placed.device(), device);
  EXPECT_EQ((placed + 1).device(), device);
  EXPECT_TRUE(close(placed, expected));
}

}  // namespace
}  // namespace octavo::testing
