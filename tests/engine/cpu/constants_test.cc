#include <gtest/gtest.h>

#include "engine/cpu/timeline.h"
#include "octavo/activations.h"
#include "octavo/function.h"
#include "octavo/ops.h"
#include "octavo/random.h"
#include "support/tensors.h"

namespace octavo {
namespace {

struct NormalizedLayers {
  Tensor operator()(const Tensor& x, const Tensors& w) const {
    const Tensor gain = w[2] * rsqrt(square(w[3]) + 1);
    const Tensor y = relu((conv(x, w[0]) + w[1]) * gain + (w[1] - w[3] * gain));
    const Tensor twice_read = matmul(y, w[4]);
    return matmul(y, w[4] * 2) * w[5] + w[5] + twice_read * w[5] + twice_read;
  }
  Variables weights{Variable(random_normal({3, 3, 2, 5})), Variable(random_normal({5})),
                    Variable(random_normal({5})),          Variable(random_normal({5})),
                    Variable(random_normal({5, 7})),       Variable(random_normal({7}))};
};

TEST(Constants, WorkOnWeightsIsDoneOnceAndAgainWhenTheyChange) {
  const NormalizedLayers layers;
  const auto values = [&] { return Tensors(layers.weights.begin(), layers.weights.end()); };
  const auto with_variables = function([&](const Tensor& x) { return layers(x, values()); });
  const auto in_a_loop = function([&](const Tensor& x) {
    const auto step = [&](const Tensors&, const Tensors& slices) {
      return ScanResult{{}, {layers(slices[0], values())}};
    };
    return squeeze(scan(step, {}, {expand_dims(x, 0)}).outputs[0], 0);
  });
  const auto update_in_place = function([&] { layers.weights[3].assign_add(1); });
  const auto expect_current = [&](std::int64_t rows) {
    const Tensor x = random_normal({rows, 6, 5, 2});
    EXPECT_TRUE(testing::close(with_variables(x), layers(x, values())));
    EXPECT_TRUE(testing::close(in_a_loop(x), layers(x, values())));
  };
  expect_current(3);
  update_in_place();
  expect_current(3);
  layers.weights[0].assign(random_normal({3, 3, 2, 5}));
  expect_current(2);
  expect_current(3);

  const Tensor x = random_normal({3, 6, 5, 2});
  const auto kernel_runs = [&] {
    const cpu::Timeline timeline;
    with_variables(x);
    return timeline.events().size();
  };
  update_in_place();
  const std::size_t after_a_change = kernel_runs();
  EXPECT_LT(kernel_runs(), after_a_change);
}

TEST(Constants, PackedAndTransformedWeightsGiveTheSameResults) {
  const Variables weights{Variable(random_normal({3, 3, 33, 35})), Variable(random_normal({1, 9, 35, 9})),
                          Variable(random_normal({70, 9}))};
  const auto layers = [](const Tensor& x, const Tensors& w) {
    return matmul(conv(relu(conv(x, w[0])), w[1], {.strides = {2, 2}}), transpose(w[2]));
  };
  const auto values = [&] { return Tensors(weights.begin(), weights.end()); };
  const auto with_variables = function([&](const Tensor& x) { return layers(x, values()); });
  const Tensor x = random_normal({3, 20, 21, 33});
  for (int call = 0; call < 2; ++call) EXPECT_TRUE(testing::close(with_variables(x), layers(x, values())));
}

TEST(Constants, KernelsApplyTheCeilingOfRelu6AndKeepANan) {
  const std::vector<std::pair<Shape, ConvOptions>> layers{
      {{1, 1, 21, 37}, {}}, {{3, 3, 21, 19}, {}}, {{3, 3, 21, 37}, {.strides = {2, 2}}}, {{3, 3, 1, 21}, {}}};
  const Tensor noise = random_normal({3, 9, 11, 21});
  const Tensor x = concatenate({noise, slice(noise, 0, 0, 1) * NAN}, 0);
  for (const auto& entry : layers) {
    const Tensors arguments{x, random_normal(entry.first) * 3, random_normal({entry.first[3]})};
    const auto layer = [&](const Tensors& in) { return relu6(conv(in[0], in[1], entry.second) + in[2]); };
    const Tensor expected = layer(arguments);
    const auto compiled = function(layer);
    const cpu::Timeline timeline;
    const Tensor y = compiled(arguments);
    EXPECT_EQ(timeline.events().size(), 1U);
    EXPECT_TRUE(testing::close(slice(y, 0, 0, 3), slice(expected, 0, 0, 3), 1e-4));
    EXPECT_TRUE(testing::close(max(slice(y, 0, 0, 3)), 6.0));
    const Tensor last = slice(y, 0, 3, 4);
    EXPECT_TRUE(testing::close(sum(cast(equal(last, last), float32)), 0.0));
  }
}

}  // namespace
}  // namespace octavo
