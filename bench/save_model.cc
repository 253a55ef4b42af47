// Saves one of the race's models that no example defines. Usage: save_model NAME

#include <octavo/octavo.h>

#include <cstdio>
#include <map>

#include "large_models.h"

namespace {

namespace ov = octavo;
using race::normalized_conv;

constexpr std::int64_t review_length = 200, vocabulary = 10'000, word_width = 128;

ov::Model sentiment_model(ov::Symbol (*read)(const ov::Symbol& words)) {
  const ov::Input tokens({review_length}, ov::int32);
  const ov::Symbol review = read(ov::Embedding(vocabulary, word_width)(tokens));
  ov::Model model(tokens, ov::Dense(1, {.activation = "sigmoid"})(review));
  model.compile({.optimizer = "adam", .loss = "binary_crossentropy", .metrics = {"accuracy"}});
  return model;
}

ov::Symbol gru(const ov::Symbol& words) { return ov::GRU(128)(words); }

ov::Symbol bidirectional_lstms(const ov::Symbol& words) {
  return ov::Bidirectional(ov::LSTM(64))(ov::Bidirectional(ov::LSTM(64, {.return_sequences = true}))(words));
}

ov::Symbol transformer_block(const ov::Symbol& words) {
  const auto joined = [](const ov::Symbol& input, const ov::Symbol& branch) {
    return ov::LayerNormalization()(ov::Add()({input, ov::Dropout(0.1)(branch)}));
  };
  const ov::Symbol x = joined(words, ov::MultiHeadAttention(4, word_width / 4)({words, words}));
  const ov::Symbol hidden = ov::Dense(4 * word_width, {.activation = "relu"})(x);
  return ov::GlobalAveragePooling1D()(joined(x, ov::Dense(word_width)(hidden)));
}

ov::Model image_model(ov::Symbol (*look)(const ov::Symbol& image)) {
  const ov::Input image({28, 28, 1});
  ov::Model model(image, ov::Dense(10, {.activation = "softmax"})(ov::GlobalAveragePooling2D()(look(image))));
  model.compile({.optimizer = "adam", .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
  return model;
}

ov::Symbol residual_blocks(const ov::Symbol& image) {
  ov::Symbol x = ov::ReLU()(normalized_conv(image, 16, 3));
  for (const std::int64_t filters : {16, 16, 32, 32, 64, 64}) {
    const std::int64_t stride = filters > x.shape().back() ? 2 : 1;
    const ov::Symbol branch = normalized_conv(ov::ReLU()(normalized_conv(x, filters, 3, stride)), filters, 3);
    x = ov::ReLU()(ov::Add()({stride > 1 ? normalized_conv(x, filters, 1, stride) : x, branch}));
  }
  return x;
}

ov::Symbol separable_blocks(const ov::Symbol& image) {
  ov::Symbol x = ov::ReLU()(normalized_conv(image, 32, 3));
  for (const std::int64_t filters : {64, 128, 128, 256, 256}) {
    const std::int64_t stride = filters > 64 && filters > x.shape().back() ? 2 : 1;
    x = ov::DepthwiseConv2D(3, {.strides = stride, .padding = "same", .use_bias = false})(x);
    x = ov::ReLU()(normalized_conv(ov::ReLU()(ov::BatchNormalization()(x)), filters, 1));
  }
  return x;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, ov::Model (*)()> models{
      {"imdb_gru", [] { return sentiment_model(gru); }},
      {"imdb_bilstm", [] { return sentiment_model(bidirectional_lstms); }},
      {"imdb_transformer", [] { return sentiment_model(transformer_block); }},
      {"fashion_resnet", [] { return image_model(residual_blocks); }},
      {"fashion_depthwise", [] { return image_model(separable_blocks); }},
      {"resnet50", race::resnet50},
      {"mobilenet_v2", race::mobilenet_v2},
      {"efficientnet_b0", race::efficientnet_b0},
      {"unet", race::unet},
      {"bert", race::bert},
      {"gpt", race::gpt},
      {"lstm_forecast", race::lstm_forecast},
      {"table", race::table}};
  if (argc != 2 || !models.contains(argv[1])) {
    std::fputs("usage: save_model NAME, where NAME is one of:\n", stderr);
    for (const auto& entry : models) std::fprintf(stderr, "  %s\n", entry.first.c_str());
    return 2;
  }
  ov::set_random_seed(0);
  models.at(argv[1])().save(std::string(argv[1]) + ".keras");
}
