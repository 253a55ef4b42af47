// One result, however it is run.

#include <cmath>

#include "octavo/octavo.h"
#include "support/clusters.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

/// Has dropout and batch normalization, the two layers that look across a batch.
Model make_model(const Strategy& strategy, std::int64_t steps_per_execution = 1) {
  set_random_seed(7);
  const auto scope = strategy.scope();
  const Sequential model{Input({6, 5, 2}),
                         Conv2D(4, 3, {.activation = "tanh"}),
                         BatchNormalization({.momentum = 0.8}),
                         Dropout(0.3),
                         Flatten(),
                         Dense(3, {.activation = "softmax"})};
  model.compile({.optimizer = SGD({.learning_rate = 0.01, .momentum = 0.5}),
                 .loss = "sparse_categorical_crossentropy",
                 .metrics = {"accuracy"},
                 .steps_per_execution = steps_per_execution});
  return model;
}

Data make_data(std::int64_t rows) {
  return {normal_tensor({rows, 6, 5, 2}, 1), index_tensor({rows}, 3, 2), abs(normal_tensor({rows}, 3))};
}

/// The weights, the history, the evaluation and the predictions.
Tensors outcome(const Model& model, const Data& data, std::int64_t batch_size) {
  const History history = model.fit(data, {.batch_size = batch_size, .epochs = 2, .verbose = false});
  Tensors results = model.get_weights();
  for (const auto& [name, values] : history.history)
    results.insert(results.end(), values.begin(), values.end());
  for (const auto& [name, value] : model.evaluate(data, {.batch_size = batch_size, .verbose = false}))
    results.emplace_back(value);
  results.push_back(model.predict(data.x, {.batch_size = batch_size}));
  return results;
}

class Replicated : public ::testing::TestWithParam<Cluster> {};
INSTANTIATE_TEST_SUITE_P(Clusters, Replicated, ::testing::ValuesIn(replicated_clusters()));

TEST_P(Replicated, TrainsAsOneReplicaDoes) {
  for (const std::int64_t rows : {1, 7, 1025}) {
    const Data data = make_data(rows);
    const Tensors expected = outcome(make_model(Strategy()), data, 64);
    EXPECT_TRUE(close(outcome(make_model(GetParam().connect()), data, 64), expected, 2e-4))
        << rows << " rows";
  }
}

TEST_P(Replicated, StepsPerExecutionChangeNothing) {
  const Data data = make_data(150);
  const Tensors expected = outcome(make_model(Strategy()), data, 16);
  for (const std::int64_t steps : {0, 1, 7, 100}) {
    EXPECT_TRUE(close(outcome(make_model(GetParam().connect(), steps), data, 16), expected, 2e-4))
        << steps << " steps";
  }
}

TEST_P(Replicated, ACustomLoopGivesTheWeightsOfFit) {
  const Data data = make_data(43);
  const Model fitted = make_model(Strategy());
  const History history =
      fitted.fit(data.x, data.y, {.batch_size = 16, .epochs = 2, .verbose = false, .shuffle = false});

  const Strategy strategy = GetParam().connect();
  const Model model = make_model(strategy);
  const SparseCategoricalAccuracy accuracy;
  const auto step = function([&](const Tensor& x, const Tensor& y) {
    const Tensor predictions = model(x, {.training = true});
    const Tensor loss = average_loss(sparse_categorical_crossentropy(y, predictions));
    model.optimizer().apply(gradients(loss, model.trainable_variables()), model.trainable_variables());
    accuracy.update_state(y, predictions);
  });
  DistributedIterator batches =
      strategy.distribute(Dataset::from_tensor_slices({data.x[0], data.y[0]}).batch(16).repeat(2));
  for (int i = 0; i < 3; ++i) strategy.run(step, batches.next());
  accuracy.reset_state();
  EXPECT_EQ(strategy.run_steps(step, batches, 5), 3);

  EXPECT_TRUE(close(model.get_weights(), fitted.get_weights(), 2e-4));
  EXPECT_NEAR(accuracy.result().item(), history.history.at("accuracy")[1], 1e-6);
  EXPECT_EQ(model.optimizer().iterations().value().item<int>(), 6);
}

TEST_P(Replicated, ALabelOutOfRangeIsNamed) {
  const Data data = make_data(20);
  const Tensor labels = where(equal(arange(20), 17), 55, data.y[0]);
  const Model model = make_model(GetParam().connect(), 4);
  EXPECT_TRUE(refuses([&] { model.fit(data.x, labels, {.batch_size = 8, .verbose = false}); }, "one is 55"));
  EXPECT_EQ(model.optimizer().iterations().value().item<int>(), 0);
  const Dataset batches = Dataset::from_tensor_slices({data.x[0], labels}).batch(8);
  EXPECT_TRUE(refuses([&] { model.fit(batches, {.verbose = false}); }, "one is 55"));
  EXPECT_TRUE(std::isfinite(model.fit(data, {.batch_size = 8, .verbose = false}).history.at("loss")[0]));
}

TEST(RandomMap, DoesNotDependOnHowFarAheadItIsRead) {
  const Data data = make_data(40);
  const auto train = [&](std::int64_t steps_per_execution) {
    const Model model = make_model(Strategy(), steps_per_execution);
    const auto noisy = [](const Tensor& x, const Tensor& y) {
      return Tensors{x + random_normal(x.shape()), y};
    };
    model.fit(Dataset::from_tensor_slices({data.x[0], data.y[0]}).batch(8).map(noisy),
              {.epochs = 2, .verbose = false});
    return model.get_weights();
  };
  EXPECT_TRUE(close(train(4), train(1)));
}

TEST(Padding, WeighsNothing) {
  // A batch of 5 is padded to 8 rows in one run, and is exact in the other.
  const Data data = make_data(5);
  const Tensors exact = outcome(make_model(Strategy()), data, 5);
  EXPECT_TRUE(close(outcome(make_model(Strategy()), data, 8), exact, 1e-4));
}

TEST(Weights, MoveFromEightReplicasAtAFixedBatchSizeToOneCpu) {
  const auto build = [](const Input& input) { return Sequential{input, Embedding(9, 4), LSTM(3), Dense(1)}; };
  const Tensor x = index_tensor({32, 5}, 9, 1);
  const Model trained = [&] {
    const auto scope = Strategy::connect("xla-cpu", {.replicas = 8}).scope();
    return build(Input({5}, int32, {.batch_size = 16}));
  }();
  trained.compile({.loss = "mse"});
  trained.fit(x, normal_tensor({32, 1}, 2), {.batch_size = 16, .verbose = false});
  const Model served = build(Input({5}, int32));
  served.set_weights(trained.get_weights());
  EXPECT_EQ(trained.strategy().num_replicas_in_sync(), 8);
  EXPECT_TRUE(close(served.predict(x, {.batch_size = 3}), trained.predict(x)));
}

}  // namespace
}  // namespace octavo::testing
