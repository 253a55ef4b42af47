// A stream of varying shapes gets the answers that each would get alone, from few compilations.

#include <gmock/gmock.h>

#include "base/vectors.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

constexpr int vocabulary = 6;  // so that many ids are the masked 0

Tensor sequences_for(const Symbol& input, std::int64_t rows, std::int64_t length) {
  Shape shape = input.shape();
  shape[0] = rows;
  shape[1] = length;
  const auto seed = static_cast<unsigned>(rows * 1000 + length);
  if (input.dtype() != int32) return normal_tensor(shape, seed);
  return concatenate({ones({rows, 1}, int32), slice(index_tensor(shape, vocabulary, seed), 1, 1, length)}, 1);
}

std::size_t predict_steps_since(std::size_t compiled) {
  return std::ranges::count(subvector(compilations(), compiled), "predict_step", &Compilation::function);
}

/// Checks the lengths from 13 to 24 against calls of the model itself, which pad nothing. The first four are
/// not padded either, and the others all have the round length 24.
std::size_t compilations_for_lengths(const Model& model) {
  Tensors weights = model.get_weights();  // with biases, which make the padding show
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = weights[i] + 0.2 * abs(normal_tensor(weights[i].shape(), i));
  model.set_weights(weights);
  const std::size_t before = compilations().size();
  for (std::int64_t length = 13; length <= 24; ++length) {
    Tensors x;
    for (const Symbol& input : model.inputs()) x.push_back(sequences_for(input, 3, length));
    const Tensors predicted = model.predict_all(Data(x, Tensors{}));
    EXPECT_TRUE(close(predicted, model.call(x), 1e-4)) << length << " steps in\n" << model.summary();
  }
  return predict_steps_since(before);
}

constexpr std::size_t when_padded = 4 + 1, when_exact = 12;

Model on_ids(bool masks, const std::vector<Layer>& layers) {
  return Sequential(Input({none}, int32),
                    joined(std::vector<Layer>{Embedding(vocabulary, 4, {.mask_zero = masks})}, layers));
}

TEST(Lengths, ShareACompilationWhereTheLayersCanIgnorePadding) {
  for (const bool masks : {false, true}) {
    const std::vector<std::vector<Layer>> stacks{
        {LSTM(3), Dense(1)},
        {GRU(3, {.go_backwards = true})},
        {Bidirectional(LSTM(3, {.return_sequences = true})), Bidirectional(GRU(2))},
        {SimpleRNN(3, {.return_sequences = true}), LayerNormalization(), TimeDistributed(Dense(2)),
         Activation("softmax")},
        {Dropout(0.5), GlobalAveragePooling1D()},
        {Conv1D(3, 4, {.padding = "same"}), BatchNormalization(), GlobalMaxPooling1D()},
        {Conv1D(3, 2, {.padding = "causal", .dilation_rate = 2}), Conv1D(2, 3, {.strides = 2})},
        {Conv1D(3, 2, {.dilation_rate = 3}), MaxPooling1D(2), AveragePooling1D(2, {.strides = 1}), LSTM(2)},
    };
    for (const std::vector<Layer>& layers : stacks) {
      const Model model = on_ids(masks, layers);
      EXPECT_EQ(compilations_for_lengths(model), when_padded) << model.summary();
    }
  }
}

TEST(Lengths, ShareACompilationInAGraphWithMasksStatesAndANestedModel) {
  const Input ids({none}, int32), series({none, 2});
  const Symbol words = Embedding(vocabulary, 4, {.mask_zero = true})(ids);
  const Symbols read = LSTM(4, {.return_sequences = true, .return_state = true}).call(Symbols{words});
  const Sequential encoder{Input({none, 2}), Masking(), GRU(3)};
  const Model model({ids, series}, {Add()({words, read[0]}), Concatenate()({read[2], encoder(series)})});
  EXPECT_EQ(compilations_for_lengths(model), when_padded);
}

TEST(Lengths, StayExactWhereALayerWouldNoticePadding) {
  const std::vector<std::vector<Layer>> stacks{
      {LSTM(3, {.return_sequences = true, .go_backwards = true})},
      {Softmax({.axis = 1})},
      {Conv1D(3, 4, {.strides = 2, .padding = "same"})},
      {MaxPooling1D(2, {.padding = "same"})},
      {Flatten()},
  };
  for (const std::vector<Layer>& layers : stacks) {
    const Model model = on_ids(false, layers);
    EXPECT_EQ(compilations_for_lengths(model), when_exact) << model.summary();
  }
}

TEST(Lengths, ArePaddedOnSeveralReplicas) {
  const auto scope = Strategy::connect("cpu", {.replicas = 2}).scope();
  EXPECT_EQ(compilations_for_lengths(on_ids(true, {Bidirectional(GRU(2, {.return_sequences = true}))})),
            when_padded);
}

TEST(Lengths, OfTextsThatTheModelSplitsShareACompilation) {
  const TextVectorization words;
  words.set_vocabulary({"a", "b", "c"});
  const Sequential numbers{Input({none}, int32), Embedding(vocabulary, 4), Bidirectional(LSTM(2))};
  const Sequential model{Input({1}, DType::string), words, numbers};
  const std::size_t before = compilations().size();
  std::string text = "a a a a a a a a a a a a";
  for (int length = 13; length <= 24; ++length) {
    text += length % 2 == 0 ? " b" : " c";
    const Tensor texts = Tensor::from_strings({text, "c"});
    EXPECT_TRUE(close(model.predict(texts), numbers(words(texts))));
  }
  EXPECT_EQ(predict_steps_since(before), when_padded);
}

TEST(Lengths, ThatAreTooShortAreRefusedStill) {
  const Model model = on_ids(false, {Conv1D(2, 5), GlobalMaxPooling1D()});
  compilations_for_lengths(model);
  EXPECT_THROW(model.predict(ones({1, 2}, int32)), InvalidInput);
}

TEST(Shapes, OfALongStreamAreCompiledOnce) {
  const Model model = on_ids(false, {LSTM(2)});
  const auto serve_all = [&] {
    const std::size_t before = compilations().size();
    for (std::int64_t call = 0; call < 400; ++call) {
      const std::int64_t rows = 1 + call % 19, length = 1 + call * 7 % 101;
      const Tensor x(std::vector<std::int32_t>(rows * length, 1), {rows, length});
      EXPECT_EQ(model.predict(x).dim(0), rows);
    }
    return compilations().size() - before;
  };
  EXPECT_LE(serve_all(), 6U * (4 + 9));  // batch sizes, times exact and round lengths
  EXPECT_EQ(serve_all(), 0U);
}

TEST(BatchSizes, OfWholeRequestsAreRoundedOnceTheyVary) {
  const Sequential model{Input({3}), Dense(2)};
  const Tensor x = normal_tensor({64, 3}, 1), expected = model(x);
  const std::size_t before = compilations().size();
  for (std::int64_t rows = 33; rows <= 64; ++rows) {
    const Tensor first = slice(x, 0, 0, rows);
    EXPECT_TRUE(close(model.predict_on_batch(first)[0], slice(expected, 0, 0, rows)));
    EXPECT_TRUE(close(model.predict(first, {.batch_size = rows}), slice(expected, 0, 0, rows)));
  }
  EXPECT_EQ(compilations().size() - before, 4U + 2);
}

}  // namespace
}  // namespace octavo::testing
