#include <gmock/gmock.h>

#include "nn/serialization.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ::testing::HasSubstr;

TEST(Model, InfersShapesAndKeepsUnknownSizesUnknown) {
  const Symbol features = MaxPooling2D()(Conv2D(5, {3, 2})(Input({none, 9, 2})));
  EXPECT_EQ(features.shape(), (Shape{none, none, 4, 5}));
  EXPECT_EQ(LSTM(4, {.return_state = true}).call(Symbols{Input({none, 3})}).size(), 3U);
}

TEST(Model, SharesALayersWeights) {
  const Input a({3}), b({3});
  const Dense shared(2);
  const Model model({a, b}, {shared(a), shared(b)});
  EXPECT_EQ(model.count_params(), 8);
  const Tensor x = normal_tensor({4, 3}, 1);
  const Tensors weights = shared.get_weights();
  EXPECT_TRUE(close(model.predict_all(Data({x, x * 2}, Tensors{})),
                    {matmul(x, weights[0]), matmul(x * 2, weights[0])}));
}

TEST(Model, SummarizesAsKerasCounts) {
  const Sequential model{Input({500}, int32), Embedding(10'000, 128, {.name = "words"}), LSTM(32),
                         BatchNormalization(), Dense(1)};
  EXPECT_THAT(model.summary(), HasSubstr("words (Embedding)"));
  EXPECT_THAT(model.summary(), HasSubstr("(None, 500, 128) │ 1,280,000 │"));
  EXPECT_THAT(model.summary(), HasSubstr("Total params: 1,300,769 (4.96 MB)"));
  EXPECT_THAT(model.summary(), HasSubstr("Non-trainable params: 64 (256.00 B)"));
}

TEST(Model, LSTMStartsWithItsForgetGatesOpen) {
  const Tensor bias = Sequential{Input({4, 3}), LSTM(2)}.get_weights()[2];
  EXPECT_EQ(bias.to_vector(), (std::vector<float>{0, 0, 1, 1, 0, 0, 0, 0}));
}

TEST(Model, NamesTheLayerThatIsWrong) {
  EXPECT_TRUE(
      refuses([] { Dense(-3, {.name = "head"})(Input({2})); }, "layer 'head': units must be positive"));
  EXPECT_TRUE(refuses([] { Dense(3, {.activation = "wiggle"})(Input({2})); }, "'wiggle' is not among"));
  EXPECT_TRUE(refuses([] { Conv2D(3, 5, {.name = "wide"})(Input({4, 4, 1})); }, "layer 'wide'"));
  EXPECT_TRUE(refuses([] { LSTM(3)(Input({4})); }, "(batch, time, features)"));
  EXPECT_TRUE(
      refuses([] { Model(Input({2}), Dense(1)(Input({2}, {.name = "other"}))); }, "depend on 'other'"));
  EXPECT_TRUE(refuses(
      [] {
        Sequential{Input({2}), Dense(1, {.name = "a"}), Dense(1, {.name = "a"})};
      },
      "named 'a'"));
}

TEST(Config, RoundTripsAndRefusesEveryUnsupportedOptionAtOnce) {
  const Conv2D layer(4, {2, 3},
                     {.strides = 2, .padding = "same", .kernel_initializer = RandomNormal({.stddev = 2})});
  Config object = serialize(layer);
  EXPECT_EQ(serialize(deserialize_layer(object)), object);

  Config options = object["config"];
  options.set("lora_rank", 2);
  options.set("quantization_config", "int8");
  options.set("an_option_of_a_later_keras", Config());
  object.set("config", options);
  EXPECT_TRUE(refuses([&] { deserialize_layer(object); },
                      "lora_rank 2 is not supported; quantization_config 'int8' is not supported"));
}

TEST(MixedPrecision, ComputesInBfloat16AndKeepsFloat32Weights) {
  const Sequential model{Input({6}), Dense(8, {.activation = "relu"}), BatchNormalization(), Dense(2)};
  const Tensor x = normal_tensor({16, 6}, 1), exact = model.predict(x);
  model.set_dtype_policy("mixed_bfloat16");
  EXPECT_EQ(model(x).dtype(), bfloat16);
  EXPECT_TRUE(close(model.predict(x), exact, 0.02));
  model.compile({.loss = "mse"});
  const History history = model.fit(x, exact + 1, {.epochs = 5, .verbose = false});
  EXPECT_LT(history.history.at("loss").back(), history.history.at("loss").front());
  for (const Variable& weight : model.weights()) EXPECT_EQ(weight.value().dtype(), float32);
}

TEST(LinearScaling, WarmsUpAndThenHolds) {
  const SGD optimizer(
      {.learning_rate = LinearScaling(
           {.learning_rate = 0.1, .base_batch_size = 32, .batch_size = 160, .warmup_steps = 4})});
  const Variable weight(zeros({}));
  for (const double expected : {0.1, 0.2, 0.3, 0.4, 0.5, 0.5, 0.5}) {
    weight.assign(0.0);
    optimizer.apply({Tensor(-1.0)}, {weight});
    EXPECT_NEAR(weight.value().item(), expected, 1e-6);
  }
}

}  // namespace
}  // namespace octavo::testing
