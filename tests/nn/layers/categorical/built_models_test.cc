#include <gmock/gmock.h>

#include "keras/json.h"
#include "nn/serialization.h"
#include "octavo/octavo.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ::testing::ElementsAre;

std::vector<std::int32_t> ids_in(const Tensor& tensor) { return tensor.to_vector<std::int32_t>(); }

TEST(BuiltCategories, TextVectorizationInAModelTrainsAsItDoesInFrontOfOne) {
  std::vector<std::string> sentences;
  for (int i = 0; i < 2500; ++i) sentences.push_back(std::to_string(i % 7) + " and " + std::to_string(i % 3));
  const Tensor texts = Tensor::from_strings(sentences), labels = index_tensor({2500}, 2, 0);
  const TextVectorization words({.output_sequence_length = 4});
  words.adapt(sentences);
  const auto trained = [&](bool takes_texts) {
    set_random_seed(3);
    const Input input = takes_texts ? Input({1}, DType::string) : Input({4}, int32);
    const Model model(input,
                      Dense(2)(Flatten()(Embedding(10, 3)(takes_texts ? words(input) : Symbol(input)))));
    model.compile({.optimizer = "adam", .loss = SparseCategoricalCrossentropy({.from_logits = true})});
    const Tensor x = takes_texts ? texts : words(texts);
    model.fit(x, labels,
              {.batch_size = 500, .verbose = 0, .validation_split = 0.1, .class_weight = {{0, 2}}});
    model.fit(Dataset::from_tensor_slices({x, labels}).batch(700), {.verbose = 0, .balance_classes = true});
    model.train_on_batch({x, labels});
    return model.predict(x, {.batch_size = 999});
  };
  EXPECT_TRUE(close(trained(true), trained(false)));
}

TEST(BuiltCategories, OneTextVectorizationOnTwoInputsLearnsFromBoth) {
  const TextVectorization words({.output_sequence_length = 2, .name = "words"});
  const Input left({1}, DType::string, {.name = "left"}), right({1}, DType::string, {.name = "right"});
  const Model model({left, right}, Dense(1)(Concatenate()({words(left), words(right)})));
  model.compile({.loss = "mse"});
  const ScratchFolder folder;
  load_data(model, folder.put("pairs.csv", "left,right,y\na,b b,1\n"));
  EXPECT_THAT(words.get_vocabulary(), ElementsAre("", "[UNK]", "b", "a"));
}

TEST(BuiltCategories, LayersAndModelsCanBeCalledOnStrings) {
  const StringLookup lookup;
  lookup.adapt(Tensor::from_strings({"b", "a", "b"}));
  EXPECT_THAT(get_vocabulary(lookup), ElementsAre("[UNK]", "b", "a"));
  EXPECT_THAT(ids_in(lookup(Tensor::from_strings({"a", "z"}))), ElementsAre(2, 0));
  const Sequential model{Input({1}, DType::string), Flatten(), lookup};
  EXPECT_THAT(ids_in(model(Tensor::from_strings({"b", "a"}))), ElementsAre(1, 2));
  EXPECT_THAT(ids_in(model.predict(Tensor::from_strings({"a"}))), ElementsAre(2));
}

TEST(BuiltCategories, TokensThatKerasCannotReadFromAFileAreSavedInTheConfig) {
  const StringLookup lookup({.name = "lookup"});
  lookup.adapt(Tensor::from_strings({"two\nlines", "two\nlines", ""}));
  const ScratchFolder folder;
  Sequential{Input({1}, DType::string), lookup}.save(folder / "model.keras");
  EXPECT_THAT(get_vocabulary(load_model(folder / "model.keras").get_layer("lookup")),
              ElementsAre("[UNK]", "two\nlines", ""));
  EXPECT_EQ(lookup.get_config()["vocabulary"].as_list().size(), 3);
}

Layer with_recorded_edits(const std::string& edits) {
  return deserialize_layer(
      parse_json(R"({"module": "keras.layers", "class_name": "TextVectorization", "config": {
      "vocabulary": ["<s>", "a", "b", "!"],
      "standardize": {"class_name": "function", "config": "clean", "octavo": {"version": 1, "edits": [)" +
                 edits + "]}}}}"));
}

TEST(BuiltCategories, ARecordedStandardizeEditsTheTextsInOrder) {
  const Layer layer = with_recorded_edits(R"json({"kind": "lower"}, {"kind": "strip"},
      {"kind": "replace", "pattern": "(!)", "rewrite": " \\1", "global": true},
      {"kind": "surround", "before": "<s> ", "after": "b"})json");
  const Tensor texts = Tensor::from_strings({" A! "});
  EXPECT_THAT(ids_in(layer(texts)), ElementsAre(2, 3, 1));
  EXPECT_THAT(ids_in(deserialize_layer(serialize_layer(layer))(texts)), ElementsAre(2, 3, 1));

  const std::string unclosed = R"({"kind": "replace", "pattern": "[", "rewrite": "", "global": true})";
  EXPECT_TRUE(refuses([&] { with_recorded_edits(unclosed); }, "the pattern '[' cannot be used"));
  std::string doubling = R"({"kind": "lower"})";
  for (int i = 0; i < 60; ++i)
    doubling += R"(, {"kind": "replace", "pattern": ".", "rewrite": "aa", "global": true})";
  EXPECT_TRUE(refuses([&] { with_recorded_edits(doubling)(texts); }, "times as long"));
}

TEST(BuiltCategories, AdaptingAgainChangesAModelThatHasRun) {
  const Discretization bins({.num_bins = 2});
  const Sequential model{Input({1}), bins};
  bins.adapt(floats({1, 2, 3, 4}, {4, 1}));
  EXPECT_THAT(ids_in(model.predict(floats({1, 5, NAN}, {3, 1}))), ElementsAre(0, 1, 1));
  bins.adapt(floats({10, 20, 30, 40}, {4, 1}));
  EXPECT_THAT(ids_in(model.predict(floats({1, 5, 20}, {3, 1}))), ElementsAre(0, 0, 1));
}

TEST(BuiltCategories, WhatCannotRunOnTheHostIsRefusedByName) {
  const Input texts({1}, DType::string, {.name = "texts"}), numbers({1});
  EXPECT_TRUE(refuses([&] { Dense(1, {.name = "dense"})(texts); }, "layer 'dense': it is given strings"));
  EXPECT_TRUE(refuses([&] { StringLookup()(numbers); }, "it takes strings, not float32"));
  EXPECT_TRUE(refuses([&] { Model(texts, Flatten()(texts)); }, "outputs must be numbers"));
  EXPECT_TRUE(refuses([&] { Model(numbers, Hashing(4)(Dense(1, {.name = "dense"})(numbers))); },
                      "cannot follow 'dense'"));

  EXPECT_TRUE(refuses([&] { Model(numbers, Hashing(4)(Dropout(0.5)(numbers))); }, "which is random"));

  const Sequential strict{texts, StringLookup({.num_oov_indices = 0, .vocabulary = {"a"}}), Embedding(1, 1)};
  EXPECT_TRUE(refuses([&] { strict.predict(Tensor::from_strings({"b"})); }, "'b' is not in its vocabulary"));
  EXPECT_TRUE(refuses([&] { strict.predict(floats({1, 2})); }, "input 'texts' takes strings"));
  strict.compile({.loss = "mse"});
  strict.set_train_step([](const Model&, const Data&) {});
  EXPECT_TRUE(
      refuses([&] { strict.fit(Tensor::from_strings({"a"}), floats({1})); }, "training step of its own"));

  const StringLookup hot({.output_mode = "one_hot"});
  hot.adapt(Tensor::from_strings({"a"}));
  hot(texts);
  EXPECT_TRUE(refuses([&] { hot.adapt(Tensor::from_strings({"a", "b"})); }, "built for 2 tokens"));
}

TEST(RawValues, TextsInMemoryGiveWhatTheSameTextsInAFileGive) {
  const ScratchFolder folder;
  const Sequential model{Input({5}, int32), Embedding(20, 4), LSTM(3), Dense(1)};
  model.compile({.loss = "mse"});
  std::string rows = "note,y\n";
  std::vector<std::string> notes;
  for (int i = 0; i < 600; ++i)
    rows += notes.emplace_back("word " + std::to_string(i % 30) + " Again!") + ",1\n";
  const Data data = load_data(model, folder.put("rows.csv", rows), {.text = "note"});
  const Tensor expected = model.predict(data.x), texts = Tensor::from_strings(notes);
  EXPECT_TRUE(close(model.predict(texts), expected));
  EXPECT_TRUE(
      close(model.predict_all(data_from_columns(model, {{"y", expected}, {"Note", texts}}))[0], expected));
  EXPECT_TRUE(
      close(model.predict(Tensor::from_strings({notes[0]})), take(expected, Tensor(std::vector{0}, {1}))));
  EXPECT_TRUE(refuses([&] { model.predict(Tensor::from_strings({"a", "\xff"})); }, "row 2"));
}

TEST(RawValues, ColumnsInMemoryAreOrderedAndScaledAsInTraining) {
  const ScratchFolder folder;
  const Sequential model{Input({2}), Dense(1)};
  model.compile({.loss = "mse"});
  const Data data = load_data(model, folder.put("rows.csv", "a,b,y\n1,2,0\n3,4,0\n"), {.scale = 0.5});
  const NamedArrays columns{{"b", Tensor(std::vector{2, 4}, {2})}, {"a", floats({1, 3})}};
  EXPECT_TRUE(close(data_from_columns(model, columns).x, data.x));
  EXPECT_TRUE(refuses([&] { data_from_columns(model, {columns[0]}); }, "the column 'a'"));
  EXPECT_TRUE(refuses([&] { model.predict(Tensor::from_strings({"1", "2"})); }, "input"));
}

}  // namespace
}  // namespace octavo::testing
