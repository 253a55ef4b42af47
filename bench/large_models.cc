#include "large_models.h"

#include <vector>

namespace race {
namespace {

namespace ov = octavo;

constexpr std::int64_t image_classes = 100;

ov::Model compiled(const ov::Symbol& input, const ov::Symbol& logits) {
  ov::Model model(input, logits);
  model.compile({.optimizer = "adam", .loss = ov::SparseCategoricalCrossentropy({.from_logits = true})});
  return model;
}

ov::Model classifier(const ov::Symbol& image, const ov::Symbol& features) {
  return compiled(image, ov::Dense(image_classes)(ov::GlobalAveragePooling2D()(features)));
}

std::int64_t channels(const ov::Symbol& x) { return x.shape().back(); }

ov::Symbol rectified(const ov::Symbol& x) { return ov::ReLU()(x); }
ov::Symbol relu6(const ov::Symbol& x) { return ov::ReLU({.max_value = 6})(x); }
ov::Symbol silu(const ov::Symbol& x) { return ov::Activation("silu")(x); }

struct Stage {
  std::int64_t blocks = 1, filters = 0, stride = 1, expansion = 6, window = 3;
};

ov::Symbol bottleneck(const ov::Symbol& x, std::int64_t filters, std::int64_t stride) {
  const ov::Symbol narrow =
      rectified(normalized_conv(rectified(normalized_conv(x, filters, 1, stride)), filters, 3));
  const ov::Symbol shortcut = channels(x) == 4 * filters ? x : normalized_conv(x, 4 * filters, 1, stride);
  return rectified(ov::Add()({shortcut, normalized_conv(narrow, 4 * filters, 1)}));
}

ov::Symbol squeeze_and_excite(const ov::Symbol& x, std::int64_t squeezed) {
  const ov::Symbol means = ov::GlobalAveragePooling2D({.keepdims = true})(x);
  const ov::Symbol hidden = ov::Conv2D(squeezed, 1, {.activation = "silu"})(means);
  return ov::Multiply()({x, ov::Conv2D(channels(x), 1, {.activation = "sigmoid"})(hidden)});
}

struct MobileStyle {
  ov::Symbol (*activate)(const ov::Symbol&);
  bool excites;
};

ov::Symbol inverted_residual(const ov::Symbol& input, const Stage& stage, std::int64_t stride,
                             const MobileStyle& style) {
  ov::Symbol x = input;
  if (stage.expansion > 1) x = style.activate(normalized_conv(x, stage.expansion * channels(x), 1));
  x = ov::DepthwiseConv2D(stage.window, {.strides = stride, .padding = "same", .use_bias = false})(x);
  x = style.activate(ov::BatchNormalization()(x));
  if (style.excites) x = squeeze_and_excite(x, channels(input) / 4);
  x = normalized_conv(x, stage.filters, 1);
  return stride == 1 && channels(input) == stage.filters ? ov::Add()({input, x}) : x;
}

ov::Model mobile_model(std::int64_t side, const std::vector<Stage>& stages, const MobileStyle& style) {
  const ov::Input image({side, side, 3});
  ov::Symbol x = style.activate(normalized_conv(image, 32, 3, 2));
  for (const Stage& stage : stages) {
    for (std::int64_t block = 0; block < stage.blocks; ++block) {
      x = inverted_residual(x, stage, block == 0 ? stage.stride : 1, style);
    }
  }
  return classifier(image, style.activate(normalized_conv(x, 1280, 1)));
}

ov::Symbol transformer_block(const ov::Symbol& input, bool is_causal) {
  constexpr std::int64_t head_width = 64;
  constexpr double rate = 0.1;
  const auto joined = [](const ov::Symbol& x, const ov::Symbol& branch) {
    return ov::LayerNormalization()(ov::Add()({x, ov::Dropout(rate)(branch)}));
  };
  const std::int64_t width = channels(input);
  ov::MultiHeadAttention attention(width / head_width, head_width, {.dropout = rate});
  const ov::Symbol x = joined(input, attention.call({input, input}, {.use_causal_mask = is_causal})[0]);
  const ov::Symbol hidden = ov::Dropout(rate)(ov::Dense(4 * width, {.activation = "gelu"})(x));
  return joined(x, ov::Dense(width)(hidden));
}

}  // namespace

ov::Symbol normalized_conv(const ov::Symbol& x, std::int64_t filters, std::int64_t size,
                           std::int64_t stride) {
  return ov::BatchNormalization()(
      ov::Conv2D(filters, size, {.strides = stride, .padding = "same", .use_bias = false})(x));
}

ov::Model resnet50() {
  const ov::Input image({224, 224, 3});
  ov::Symbol x =
      ov::MaxPooling2D(3, {.strides = 2, .padding = "same"})(rectified(normalized_conv(image, 64, 7, 2)));
  for (const Stage& stage : {Stage{3, 64, 1}, Stage{4, 128, 2}, Stage{6, 256, 2}, Stage{3, 512, 2}}) {
    for (std::int64_t block = 0; block < stage.blocks; ++block) {
      x = bottleneck(x, stage.filters, block == 0 ? stage.stride : 1);
    }
  }
  return classifier(image, x);
}

ov::Model mobilenet_v2() {
  const std::vector<Stage> stages{{1, 16, 1, 1}, {2, 24, 2},  {3, 32, 2}, {4, 64, 2},
                                  {3, 96, 1},    {3, 160, 2}, {1, 320, 1}};
  return mobile_model(160, stages, {.activate = relu6, .excites = false});
}

ov::Model efficientnet_b0() {
  const std::vector<Stage> stages{{1, 16, 1, 1},     {2, 24, 2},        {2, 40, 2, 6, 5}, {3, 80, 2},
                                  {3, 112, 1, 6, 5}, {4, 192, 2, 6, 5}, {1, 320, 1}};
  return mobile_model(224, stages, {.activate = silu, .excites = true});
}

ov::Model unet() {
  const auto block = [](const ov::Symbol& x, std::int64_t filters) {
    return rectified(normalized_conv(rectified(normalized_conv(x, filters, 3)), filters, 3));
  };
  const ov::Input image({128, 128, 3});
  std::vector<ov::Symbol> skips;
  ov::Symbol x = image;
  for (const std::int64_t filters : {32, 64, 128}) {
    skips.push_back(block(x, filters));
    x = ov::MaxPooling2D()(skips.back());
  }
  for (x = block(x, 256); !skips.empty(); skips.pop_back()) {
    const std::int64_t filters = channels(skips.back());
    x = block(ov::Concatenate()({ov::Conv2DTranspose(filters, 2, {.strides = 2})(x), skips.back()}), filters);
  }
  return compiled(image, ov::Conv2D(3, 1)(x));
}

ov::Model bert() {
  const ov::Input tokens({128}, ov::int32);
  ov::Symbol x = ov::Embedding(30'522, 768)(tokens);
  for (int block = 0; block < 6; ++block) x = transformer_block(x, false);
  return compiled(tokens, ov::Dense(2)(ov::GlobalAveragePooling1D()(x)));
}

ov::Model gpt() {
  constexpr std::int64_t vocabulary = 16'000;
  const ov::Input tokens({256}, ov::int32);
  ov::Symbol x = ov::Embedding(vocabulary, 256)(tokens);
  for (int block = 0; block < 4; ++block) x = transformer_block(x, true);
  return compiled(tokens, ov::Dense(vocabulary)(x));
}

ov::Model lstm_forecast() {
  const ov::Input series({120, 14});
  return compiled(series, ov::Dense(8)(ov::LSTM(128)(ov::LSTM(128, {.return_sequences = true})(series))));
}

ov::Model table() {
  const ov::Input row({64});
  ov::Symbol x = row;
  for (const std::int64_t units : {256, 128, 64}) {
    x = ov::Dropout(0.2)(rectified(ov::BatchNormalization()(ov::Dense(units)(x))));
  }
  return compiled(row, ov::Dense(4)(x));
}

}  // namespace race
