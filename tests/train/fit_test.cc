#include <gmock/gmock.h>

#include "octavo/octavo.h"
#include "support/tensors.h"
#include "train/launch_size.h"

namespace octavo::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Model regression(const Optimizer& optimizer = SGD({.learning_rate = 0.1})) {
  set_random_seed(1);
  const Sequential model{Input({3}), Dense(1)};
  model.compile({.optimizer = optimizer, .loss = "mse", .metrics = {"mae"}});
  return model;
}

class Fit : public ::testing::Test {
 protected:
  const Tensor x = normal_tensor({40, 3}, 1);
  const Tensor y = matmul(x, Tensor(std::vector{1.F, -2.F, 3.F}, {3, 1})) + 0.5;
};

TEST_F(Fit, RecoversALinearMap) {
  const Model model = regression();
  const History history = model.fit(x, y, {.batch_size = 8, .epochs = 30, .verbose = false});
  EXPECT_TRUE(
      close(model.get_weights(), {Tensor(std::vector{1.F, -2.F, 3.F}, {3, 1}), full({1}, 0.5)}, 1e-3));
  EXPECT_EQ(history.seconds.size(), 30U);
}

TEST_F(Fit, StepsOnSingleBatchesAreThoseOfFit) {
  const Model whole = regression(), stepped = regression();
  whole.fit(x, y, {.batch_size = 25, .verbose = false, .shuffle = false});
  for (const auto& [first, end] : {std::pair(0, 25), std::pair(25, 40)}) {
    const Tensor rows = slice(x, 0, first, end), targets = slice(y, 0, first, end);
    const Tensors weights = stepped.get_weights();
    const Tensor predicted = matmul(rows, weights[0]) + weights[1];
    EXPECT_TRUE(close(stepped.predict_on_batch(rows)[0], predicted));
    EXPECT_NEAR(stepped.test_on_batch({rows, targets}).at("mae"), mean(abs(predicted - targets)).item(),
                1e-4);
    EXPECT_NEAR(stepped.train_on_batch({rows, targets}).at("loss"), mean(square(predicted - targets)).item(),
                1e-4);
  }
  EXPECT_TRUE(close(stepped.get_weights(), whole.get_weights()));
}

TEST_F(Fit, ValidationSplitHoldsOutTheLastRows) {
  const Model split = regression(), given = regression();
  const Data last(slice(x, 0, 30, 40), slice(y, 0, 30, 40));
  const History a =
      split.fit(x, y, {.batch_size = 8, .epochs = 2, .verbose = false, .validation_split = 0.25});
  const History b = given.fit(slice(x, 0, 0, 30), slice(y, 0, 0, 30),
                              {.batch_size = 8, .epochs = 2, .verbose = false, .validation_data = last});
  EXPECT_EQ(a.history, b.history);
  EXPECT_EQ(a.history.at("val_mae").back(),
            split.evaluate(last, {.batch_size = 8, .verbose = false}).at("mae"));
}

TEST_F(Fit, ValidationStepsRestartEachEpoch) {
  const Model model = regression(SGD({.learning_rate = 0}));
  const History history = model.fit(
      x, y,
      {.batch_size = 8, .epochs = 2, .verbose = false, .validation_data = {x, y}, .validation_steps = 2});
  const double first_two =
      model.evaluate(slice(x, 0, 0, 16), slice(y, 0, 0, 16), {.batch_size = 8, .verbose = false}).at("loss");
  EXPECT_THAT(history.history.at("val_loss"), ElementsAre(first_two, first_two));
}

TEST_F(Fit, StepsPerEpochGoOnThroughTheData) {
  const Model by_steps = regression(), by_passes = regression();
  by_steps.fit(x, y, {.batch_size = 8, .epochs = 5, .verbose = false, .steps_per_epoch = 2});
  by_passes.fit(x, y, {.batch_size = 8, .epochs = 2, .verbose = false});
  EXPECT_TRUE(close(by_steps.get_weights(), by_passes.get_weights(), 0));
}

TEST_F(Fit, TwoCallsShuffleAsOneDoes) {
  const Model twice = regression(), once = regression();
  for (int i = 0; i < 2; ++i) twice.fit(x, y, {.batch_size = 8, .verbose = false});
  once.fit(x, y, {.batch_size = 8, .epochs = 2, .verbose = false});
  EXPECT_TRUE(close(twice.get_weights(), once.get_weights(), 0));
}

TEST_F(Fit, ShufflingVisitsEachRowOnceInAUniformOrder) {
  constexpr int rows = 8, epochs = 800;
  const Sequential model{Input({1}), Dense(1)};
  model.compile({.loss = "mse"});
  const Variable counts(zeros({rows, rows}));  // of each row at each position
  model.set_train_step(
      [&](const Model&, const Data& batch) { counts.assign_add(one_hot(squeeze(batch.x[0], 1), rows)); });
  set_random_seed(3);
  model.fit(Data(reshape(arange(rows), {rows, 1}), Tensors{}),
            {.batch_size = rows, .epochs = epochs, .verbose = false});
  EXPECT_TRUE(close(sum(counts, {0}), full({rows}, epochs), 0));
  const double expected = 1.0 * epochs / rows, chi_square = sum(square(counts - expected) / expected).item();
  EXPECT_GT(chi_square, 20);  // 49 degrees of freedom
  EXPECT_LT(chi_square, 105);
}

TEST_F(Fit, CompilesOnceWhateverTheRowsAndLearningRate) {
  const Model model = regression();
  model.fit(x, y, {.batch_size = 16, .verbose = false});
  const std::size_t compiled = compilations().size();
  const Tensors before = model.get_weights();
  model.optimizer().set_learning_rate(0.0);
  model.fit(slice(x, 0, 0, 19), slice(y, 0, 0, 19), {.batch_size = 16, .verbose = false});
  EXPECT_EQ(compilations().size(), compiled);
  EXPECT_TRUE(close(model.get_weights(), before, 0));
}

TEST_F(Fit, ModelsDoNotShareAnOptimizersState) {
  const Adam optimizer;
  const auto train = [&] {
    const Model model = regression(optimizer);
    model.fit(x, y, {.batch_size = 8, .verbose = false});
    return model.get_weights();
  };
  EXPECT_TRUE(close(train(), train(), 0));
  EXPECT_EQ(optimizer.iterations().value().item<int>(), 5);
}

TEST_F(Fit, TakesADataset) {
  const Model from_dataset = regression(), from_arrays = regression();
  const auto doubled = [](const Tensor& row, const Tensor& target) { return Tensors{row, target * 2}; };
  const Dataset batches = Dataset::from_tensor_slices({x, y}).map(doubled).batch(16);
  from_dataset.fit(batches, {.epochs = 2, .verbose = false});
  from_arrays.fit(x, y * 2, {.batch_size = 16, .epochs = 2, .verbose = false, .shuffle = false});
  EXPECT_TRUE(close(from_dataset.get_weights(), from_arrays.get_weights()));
  EXPECT_TRUE(close(from_dataset.predict(batches), from_arrays.predict(x)));
  EXPECT_TRUE(refuses([&] { from_dataset.fit(batches.repeat()); }, "steps_per_epoch must be given"));
}

TEST_F(Fit, KeepsACustomTrainStep) {
  const Model custom = regression(), halved = regression(SGD({.learning_rate = 0.05}));
  const Mean spread("spread");
  const auto step = [&](const Model& model, const Data& batch) {
    const Tensor predictions = model(batch.x, {.training = true});
    const Variables variables = model.trainable_variables();
    model.optimizer().apply(gradients(model.compute_loss(batch, predictions) / 2, variables), variables);
    model.update_metrics(batch, predictions);
    spread.update_state(abs(predictions - batch.y[0]));
  };
  custom.set_train_step(step, {spread});
  const History history = custom.fit(x, y, {.batch_size = 16, .verbose = false});
  const History expected = halved.fit(x, y, {.batch_size = 16, .verbose = false});
  EXPECT_TRUE(close(custom.get_weights(), halved.get_weights()));
  EXPECT_NEAR(history.history.at("loss")[0], expected.history.at("loss")[0], 1e-4);
  EXPECT_NEAR(history.history.at("spread")[0], expected.history.at("mae")[0], 1e-5);
}

TEST_F(Fit, LeavesFrozenLayersAlone) {
  const Dense frozen(4);
  const Sequential model{Input({3}), frozen, Dense(1)};
  model.compile({.loss = "mse"});
  model.fit(x, y, {.verbose = false});
  frozen.set_trainable(false);
  const Tensors before = model.get_weights();
  model.fit(x, y, {.verbose = false});
  EXPECT_TRUE(close(frozen.get_weights(), {before[0], before[1]}, 0));
  EXPECT_FALSE(close(model.get_weights()[2], before[2], 1e-6));

  // Going back and forth, as a GAN does, finds the earlier traces.
  const std::size_t compiled = compilations().size();
  frozen.set_trainable(true);
  model.fit(x, y, {.verbose = false});
  EXPECT_FALSE(close(frozen.get_weights()[0], before[0], 1e-6));
  EXPECT_EQ(compilations().size(), compiled);
}

TEST_F(Fit, RefusesDataThatDoesNotFitBeforeTraining) {
  const Model model = regression();
  EXPECT_TRUE(refuses([&] { model.fit(slice(x, 1, 0, 2), y); },
                      "takes shape (None, 3), but the data has shape (40, 2)"));
  EXPECT_TRUE(refuses([&] { model.fit(x, slice(y, 0, 0, 7)); }, "one has 40 and another 7"));
  EXPECT_TRUE(refuses([&] { model.fit(x, y, {.steps_per_epoch = 3}); },
                      "steps_per_epoch is 3, but the data has only 2"));
  EXPECT_TRUE(refuses(
      [&] {
        model.fit(x, y, {.validation_data = {x, zeros({40, 2, 2})}});
      },
      "validation data: targets of shape"));
  EXPECT_TRUE(refuses([&] { model.fit(x, y, {.batch_size = 0}); }, "batch size"));
  EXPECT_TRUE(refuses([&] { Sequential{Input({3}), Dense(1)}.fit(x, y); }, "compile it first"));
  EXPECT_EQ(model.optimizer().iterations().value().item<int>(), 0);
}

TEST(TileHint, NamesBetterBatchSizes) {
  EXPECT_FALSE(tile_hint(16, 8));
  EXPECT_THAT(tile_hint(25, 8).value(), AllOf(HasSubstr("256"), HasSubstr("1024")));
}

TEST(Shuffling, LeavesAStatefulModelsRowsInOrderUnlessAsked) {
  const auto weights_after = [](std::optional<bool> shuffle) {
    set_random_seed(1);
    const Sequential model{Input({2, 3}, {.batch_size = 4}), LSTM(2, {.stateful = true})};
    model.compile({.optimizer = SGD({.learning_rate = 0.5}), .loss = "mse"});
    model.fit(normal_tensor({16, 2, 3}, 1), normal_tensor({16, 2}, 2),
              {.batch_size = 4, .verbose = 0, .shuffle = shuffle});
    return model.get_weights();
  };
  EXPECT_TRUE(close(weights_after(std::nullopt), weights_after(false), 0));
  EXPECT_FALSE(close(weights_after(true), weights_after(false)));
}

}  // namespace
}  // namespace octavo::testing
