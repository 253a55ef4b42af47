#include <gtest/gtest.h>

#include <algorithm>

#include "base/vectors.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo {
namespace {

using testing::close;

struct Transfer {
  Model model;
  Layer base;
};

Transfer frozen_convnet(const Layer& first) {
  set_random_seed(3);
  const Layer base =
      Sequential(Input({7, 5, 2}), Conv2D(9, 3), BatchNormalization(), ReLU(), GlobalAveragePooling2D());
  base.set_trainable(false);
  const Model model = Sequential(Input({7, 5, 2}), first, base, Dropout(0.3), Dense(3));
  model.compile({.optimizer = Adam(), .loss = "mse"});
  return {model, base};
}

std::int64_t extractions_compiled() {
  return std::ranges::count(compilations(), "frozen_features", &Compilation::function);
}

/// One call for each epoch leaves nothing to keep.
void expect_as_epoch_by_epoch(const std::function<Layer()>& first, int kept, std::int64_t changes_at = none) {
  const Data data(testing::normal_tensor({27, 7, 5, 2}, 1), testing::normal_tensor({27, 3}, 2));
  const auto train = [&](std::int64_t at_once) {
    const Transfer transfer = frozen_convnet(first());
    const auto meddle = LearningRateScheduler([&](std::int64_t epoch, double rate) {
      if (epoch == changes_at) transfer.base.weights()[0].assign(transfer.base.weights()[0] * 2);
      return rate;
    });
    History history;
    for (std::int64_t epoch = 0; epoch < 3; epoch += at_once) {
      history = transfer.model.fit(data, {.batch_size = 8,
                                          .epochs = epoch + at_once,
                                          .verbose = 0,
                                          .validation_split = 0.2,
                                          .initial_epoch = epoch,
                                          .callbacks = {meddle}});
    }
    return joined(transfer.model.get_weights(), Tensors{history.history.at("val_loss").back()});
  };
  const std::int64_t before = extractions_compiled();
  const Tensors expected = train(1);
  EXPECT_EQ(extractions_compiled(), before);
  EXPECT_TRUE(close(train(3), expected, 1e-4));
  EXPECT_EQ(extractions_compiled(), before + kept);
}

TEST(FrozenFeatures, GiveTheSameWeightsOnAnyReplicas) {
  for (const int replicas : {1, 3}) {
    const auto scope = Strategy::connect("cpu", {.replicas = replicas}).scope();
    expect_as_epoch_by_epoch([] { return Rescaling(2); }, 2);
  }
}

TEST(FrozenFeatures, AreKeptOnlyForValidationAfterRandomLayers) {
  expect_as_epoch_by_epoch([] { return GaussianNoise(0.5); }, 1);
}

TEST(FrozenFeatures, AreNotKeptAfterTheStatisticsOfABatch) {
  expect_as_epoch_by_epoch([] { return BatchNormalization({.center = false, .scale = false}); }, 0);
}

TEST(FrozenFeatures, AreDroppedWhenACallbackChangesAWeight) {
  expect_as_epoch_by_epoch([] { return Rescaling(2); }, 2, 1);
}

TEST(FrozenFeatures, AreDroppedWhenACallbackChangesTheArrays) {
  const auto train = [](std::int64_t at_once) {
    const Tensor original = testing::normal_tensor({24, 7, 5, 2}, 1);
    const auto* const first = static_cast<const float*>(original.data());
    const auto pixels = std::make_shared<std::vector<float>>(first, first + 24 * 70);
    const Data data(Tensor::view(float32, original.shape(), pixels->data(), pixels),
                    testing::normal_tensor({24, 3}, 2));
    const auto reverse = LearningRateScheduler([&](std::int64_t epoch, double rate) {
      if (epoch == 1) std::ranges::reverse(*pixels);
      return rate;
    });
    const Model model = frozen_convnet(Rescaling(2)).model;
    for (std::int64_t epoch = 0; epoch < 3; epoch += at_once) {
      model.fit(data, {.batch_size = 8,
                       .epochs = epoch + at_once,
                       .verbose = 0,
                       .initial_epoch = epoch,
                       .callbacks = {reverse}});
    }
    return model.get_weights();
  };
  EXPECT_TRUE(close(train(3), train(1), 1e-4));
}

}  // namespace
}  // namespace octavo
