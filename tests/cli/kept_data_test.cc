// What a model keeps of its data: classes, vocabularies and options; and how predictions follow the rows.

#include <fmt/core.h>

#include <cmath>

#include "cli/command.h"
#include "data/npy.h"
#include "keras/json.h"
#include "nn/network.h"
#include "octavo/octavo.h"
#include "preprocess/preprocessing.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Strings = std::vector<std::string>;

class KeptData : public CommandTest {
 protected:
  Model save(const Model& model, const Loss& loss) const {
    model.compile({.optimizer = SGD({.learning_rate = 0.1}), .loss = loss});
    model.save(folder / "m.keras");
    return model;
  }
  Model save_classifier(std::int64_t classes, const Loss& loss = "sparse_categorical_crossentropy") const {
    return save(Sequential{Input({1}), Dense(classes, {.activation = "softmax"})}, loss);
  }
  Model save_text_model() const {
    return save(Sequential{Input({3}), Embedding(8, 2), LSTM(2), Dense(1, {.activation = "sigmoid"})},
                "binary_crossentropy");
  }
  void train_on_text() const {
    save_text_model();
    folder.put("reviews.csv", "review,label\ngood film,glad\nbad plot,sad\n");
    succeed(train + "--data reviews.csv");
  }

  std::filesystem::path put_labels(const Strings& labels) const {
    std::string table = "a,label\n";
    for (const std::string& label : labels) table += "1," + label + "\n";
    return folder.put("d.csv", table);
  }
  std::vector<float> classes_of(const Model& model, const Strings& labels,
                                const DataOptions& options = {}) const {
    return load_data(model, put_labels(labels), options).y[0].to_vector();
  }

  Model trained() const { return load_model(folder / "t.keras"); }
  std::vector<float> inputs(const std::string& name, DataOptions options = {}) const {
    options.inputs_only = true;
    return load_data(trained(), folder / name, options).x[0].to_vector();
  }
  Outcome predict(const std::string& arguments) const {
    return octavo("predict t.keras --quiet --data " + arguments);
  }
  static std::int64_t rows_in(const Outcome& outcome) { return std::ranges::count(outcome.out, '\n') - 1; }

  const std::string train = "train m.keras --out t.keras --seed 1 --quiet ";
};

using Predictions = KeptData;

TEST_F(Predictions, AnEmptyTextIsARow) {
  train_on_text();
  for (const std::string table : {"review\ngood\n\"\"\nbad\n\n", "id,review\r1,good\r,\r\r3,bad\r"}) {
    folder.put("new.csv", table);
    EXPECT_EQ(rows_in(predict("new.csv")), 3) << table;
    EXPECT_EQ(predict("new.csv").err, "");
  }
  folder.put("new.txt", "good\r\rbad\r");
  EXPECT_EQ(rows_in(predict("new.txt")), 3);
  folder.put("new.csv", "review\ngood\n\nbad\n");
  EXPECT_THAT(predict("new.csv").err, HasSubstr("new.csv: line 3 has no values, and is left out"));
}

TEST_F(Predictions, EveryLineThatIsLeftOutIsNamed) {
  save(Sequential{Input({2}), Dense(1)}, "mse").save(folder / "t.keras");
  folder.put("new.csv", ",\n1,2\n,\n,\n3,4\n");
  const Outcome outcome = predict("new.csv");
  EXPECT_EQ(rows_in(outcome), 2);
  EXPECT_THAT(outcome.err,
              ::testing::AllOf(HasSubstr("line 1 has no values"), HasSubstr("lines 3 to 4 have no values")));

  std::string table = "a,b\n";
  for (int i = 0; i < 8; ++i) table += "1,2\n1,NA\n";
  folder.put("new.csv", table);
  EXPECT_THAT(predict("new.csv --skip-bad-records --out p.npy").err, HasSubstr("line 17,"));
}

TEST_F(Predictions, AnotherColumnNeverStandsIn) {
  train_on_text();
  folder.put("new.csv", "id,author\n1,Ann\n");
  expect_refusal("predict t.keras --data new.csv", "it has no column 'review', only: id, author");
  EXPECT_EQ(rows_in(predict("new.csv --text author")), 1);
  folder.put("table.txt", "review\tlabel\ngood\tglad\n");
  EXPECT_EQ(rows_in(predict("table.txt")), 1);
}

TEST_F(Predictions, TheThresholdFollowsTheLoss) {
  folder.put("d.csv", "a,label\n-0.2,no\n0.2,yes\n0.3,yes\n");
  for (const Loss& loss :
       std::vector<Loss>{"hinge", "squared_hinge", BinaryCrossentropy({.from_logits = true})}) {
    save(Sequential{Input({1}), Dense(1, {.kernel_initializer = "ones"})}, loss);
    succeed(train + "--data d.csv --learning-rate 0 --report r.html");
    EXPECT_EQ(predict("d.csv").out, "class,y\nno,-0.2\nyes,0.2\nyes,0.3\n");
    EXPECT_THAT(contents(folder / "r.html"), ::testing::ContainsRegex(">0</td><td[^>]*>2</td><td>100.0%"));
  }
}

TEST_F(Predictions, AScoreThatIsNanHasNoClass) {
  const Model model = save_classifier(2);
  classes_of(model, {"cat", "dog"});
  const Tensor classes = describe_predictions(model, {floats({0, 1, NAN, 1, 1, NAN}, {3, 2})}, {})[0].second;
  EXPECT_THAT(Strings(classes.strings().begin(), classes.strings().end()), ElementsAre("dog", "", ""));
}

using Classes = KeptData;

TEST_F(Classes, AMissingLabelIsNoClass) {
  for (const std::string mark : {"", "NA", "#N/A", "NaN", "null"}) {
    for (const Strings& labels : {Strings{"cat", mark, "dog"}, Strings{"1", mark, "0"}}) {
      const Model model = save_classifier(3);
      EXPECT_TRUE(refuses([&] { classes_of(model, labels); }, "line 3")) << mark;
      EXPECT_EQ(classes_of(model, labels, {.source = {.skip_bad_records = true}}).size(), 2);
      EXPECT_THAT(class_names(model), Not(::testing::Contains(mark)));
    }
  }
  EXPECT_THAT(classes_of(save_classifier(3), {"None", "mild", "Na"}), ElementsAre(1, 2, 0));
}

TEST_F(Classes, ALabelWithAFractionOrNanIsRefused) {
  EXPECT_TRUE(refuses(
      [&] {
        classes_of(save_classifier(3), {"0", "1.5", "2"});
      },
      "line 3: label 1.5 has a fraction"));
  EXPECT_TRUE(refuses(
      [&] {
        classes_of(save_classifier(3), {"1", "2", "3", "1.5"});
      },
      "line 5: class '1.5'"));
  for (const Loss& loss : std::vector<Loss>{"sparse_categorical_crossentropy",
                                            SparseCategoricalCrossentropy({.ignore_class = 0})}) {
    for (const float label : {NAN, 0.5F}) {
      const Model model = save_classifier(3, loss);
      EXPECT_TRUE(refuses(
          [&] {
            model.fit(ones({2, 1}), floats({1, label}), {.verbose = 0});
          },
          "must be whole numbers"));
    }
  }
  EXPECT_THAT(classes_of(save(Sequential{Input({1}), Dense(1)}, "binary_crossentropy"), {"1", "0.25"}),
              ElementsAre(1, 0.25));
}

TEST_F(Classes, MayHaveAnyNumbers) {
  for (const Strings& labels : {Strings{"1", "2", "3"},
                                {"-1", "0", "1"},
                                {"9", "10", "200"},
                                {"20240101", "20240102", "90000000001"},
                                {"1", "2", "other"}}) {
    const Model model = save_classifier(3);
    EXPECT_THAT(classes_of(model, {labels[2], labels[0], labels[1]}), ElementsAre(2, 0, 1));
    EXPECT_EQ(class_names(model), labels);
    EXPECT_THAT(classes_of(model, {labels[1]}, {.split = Split::test}), ElementsAre(1));
    EXPECT_TRUE(refuses([&] { classes_of(model, {"7"}, {.split = Split::test}); }, "none of the model's"));
  }
  EXPECT_THAT(classes_of(save_classifier(4), {"4", "2.0"}), ElementsAre(3, 1));
  EXPECT_THAT(classes_of(save_classifier(4), {"3", "2"}), ElementsAre(3, 2));
  EXPECT_TRUE(refuses(
      [&] {
        classes_of(save_classifier(4), {"0", "1", "99"});
      },
      "line 4: label 99 is outside"));
  EXPECT_THAT(classes_of(save(Sequential{Input({1}), Dense(1)}, "hinge"), {"-1", "1"}), ElementsAre(0, 1));
  EXPECT_THAT(
      classes_of(save_classifier(3, SparseCategoricalCrossentropy({.ignore_class = -1})), {"-1", "0", "1"}),
      ElementsAre(-1, 0, 1));
}

TEST_F(Classes, OfATrainedModelKeepTheirOutputs) {
  const DataOptions named{.label = "label"};
  for (const Strings& labels : {Strings{"0", "1", "2"}, {"1", "2", "3"}}) {
    const Model model = save_classifier(3);
    classes_of(model, labels);
    EXPECT_TRUE(refuses([&] { classes_of(model, {"1", "2", "22"}, named); }, "line 4"));
    EXPECT_THAT(classes_of(model, {"70", "50", "60"}, named), ElementsAre(2, 0, 1));
  }
  const Model model = save_classifier(3);
  classes_of(model, {"ant", "bee", "cat"});
  EXPECT_THAT(classes_of(model, {"bee", "cat", "dog"}, named), ElementsAre(1, 2, 0));
}

TEST_F(Classes, AreWeighedByTheirLabels) {
  save(Sequential{Input({1}), Dense(1, {.activation = "sigmoid"})}, "binary_crossentropy");
  put_labels({"1", "2"});
  succeed(train + "--data d.csv --class-weight 1=20 --epochs 30");
  EXPECT_THAT(predict("d.csv").out, HasSubstr("\n1,0."));
  expect_refusal(train + "--data d.csv --class-weight 0=20", "classes are 1, 2");
}

TEST_F(Classes, OfABinaryLossAreCheckedInArraysToo) {
  save(Sequential{Input({1}), Dense(1, {.activation = "sigmoid"})}, "binary_crossentropy");
  for (const float wrong : {255.F, NAN}) {
    save_arrays(folder / "d.npz", {{"x", ones({3, 1})}, {"y", Tensor(std::vector{0.F, 1.F, wrong}, {3})}});
    expect_refusal(train + "--data d.npz", "label");
  }
}

TEST_F(Classes, AreNoErrorsOfASpreadsheet) {
  for (const std::string mark : {"#NUM!", "#NAME?", "Null", "NAN"})
    EXPECT_TRUE(refuses([&] { classes_of(save_classifier(3), {"a", "b", mark}); }, "missing")) << mark;
}

TEST_F(Predictions, ASigmoidDecidesAtAHalfWhateverTheLossSays) {
  const Model model = save(Sequential{Input({1}), Dense(1, {.activation = "sigmoid"})},
                           BinaryCrossentropy({.from_logits = true}));
  classes_of(model, {"no", "yes"});
  const Tensor scores(std::vector{0.2F, 0.8F}, {2, 1});
  EXPECT_THAT(describe_predictions(model, {scores}, {})[0].second.strings(), ElementsAre("no", "yes"));
}

TEST_F(Classes, AreOneHoweverTheirAccentsAreTyped) {
  EXPECT_THAT(classes_of(save_classifier(2), {"cafe\u0301", "tea", "caf\u00e9"}), ElementsAre(0, 1, 0));
}

TEST_F(Classes, TheirNumbersHoldForEverySource) {
  save_classifier(3);
  const Tensor x = ones({3, 1}), y = Tensor(std::vector{3, 1, 2}, {3});
  save_arrays(folder / "d.npz", {{"x", x}, {"y", y}});
  save_array(folder / "x.npy", x);
  save_array(folder / "y.npy", y);
  put_labels({"3", "1", "2"});
  succeed("data convert d.npz --out d.tfrecord --shard-size 0");
  succeed(train + "--data d.npz");
  EXPECT_THAT(class_names(trained()), ElementsAre("1", "2", "3"));
  const std::string expected = succeed("evaluate t.keras --data d.npz");
  for (const std::string data : {"d.csv", "d.tfrecord", "x.npy --targets y.npy --stream"})
    EXPECT_EQ(succeed("evaluate t.keras --data " + data), expected) << data;
}

TEST_F(Classes, ThatOnlyHeldOutRowsHaveMoveNoOthers) {
  save_classifier(3);
  put_labels({"dog", "cat", "dog", "ant"});
  EXPECT_THAT(octavo(train + "--data d.csv --validation-split 0.25").err,
              HasSubstr("at the end have class ant"));
  EXPECT_THAT(class_names(trained()), ElementsAre("cat", "dog", "ant"));
}

using Vocabulary = KeptData;

TEST_F(Vocabulary, IsNotLearnedFromHeldOutRows) {
  save(Sequential{Input({none}), Embedding(8, 2), LSTM(2), Dense(1)}, "mse");
  folder.put("d.csv", "text,label\na b,0\nb,1\nsecret words of more length,0\nbad row\n");
  folder.put("new.txt", "secret b");
  for (const std::string stream : {"", " --stream"}) {
    succeed(train + "--data d.csv --validation-split 0.5 --skip-bad-records" + stream);
    EXPECT_THAT(inputs("new.txt"), ElementsAre(1, 2));
  }
}

TEST_F(Vocabulary, OfATrainedModelIsNeverReplaced) {
  train_on_text();
  expect_refusal("evaluate t.keras --data imdb", "other words than the model's vocabulary");
  folder.put("words.txt", "other\nwords\n");
  expect_refusal("train t.keras --out u.keras --data reviews.csv --vocabulary words.txt",
                 "trained with 'plot' as id 2");
  folder.put("words.txt", "\n[UNK]\nplot\ngood\nfilm\nbad\nnew\n");
  folder.put("new.txt", "new film");
  EXPECT_THAT(inputs("new.txt", {.vocabulary = folder / "words.txt"}), ElementsAre(0, 6, 4));

  // Nothing but the weights shows that these are trained.
  const Model on_ids = save_text_model();
  on_ids.fit(ones({2, 3}, int32), ones({2}), {.verbose = 0});
  on_ids.save(folder / "m.keras");
  expect_refusal(train + "--data reviews.csv --optimizer adam", "give its words (--vocabulary)");
  const Model with_vectors = save_text_model();
  with_vectors.weights()[0].assign(normal_tensor({8, 2}, 1));
  with_vectors.save(folder / "m.keras");
  expect_refusal(train + "--data reviews.csv", "give its words (--vocabulary)");
  succeed(train + "--data reviews.csv --vocabulary words.txt");
}

TEST_F(Vocabulary, IsLearnedWhateverTheInitializerOrTheOutputsBias) {
  folder.put("reviews.csv", "review,label\ngood film,glad\nbad plot,sad\n");
  for (const char* initializer : {"glorot_uniform", "he_normal", "random_normal", "orthogonal"}) {
    const Sequential model{Input({3}), Embedding(30, 4, {.embeddings_initializer = initializer}), LSTM(2),
                           Dense(1)};
    model.weights().back().assign(full({1}, -2));
    save(model, "hinge");
    succeed(train + "--data reviews.csv");
    model.weights()[0].assign(normal_tensor({30, 4}, 1, 3));
    save(model, "hinge");
    expect_refusal(train + "--data reviews.csv", "give its words (--vocabulary)");
  }
}

TEST_F(Vocabulary, FromTextVectorizationIsPaddedAndCutAtTheEnd) {
  save_text_model();
  folder.put("words.txt", "\r\n[UNK]\r\na\r\nb\r\n");
  folder.put("d.csv", "text,label\nb,0\na b what a,1\n");
  succeed(train + "--data d.csv --vocabulary words.txt");
  EXPECT_THAT(inputs("d.csv"), ElementsAre(3, 0, 0, 2, 3, 1));
  succeed(train + "--data d.csv --vocabulary words.txt --padding pre");
  EXPECT_THAT(inputs("d.csv"), ElementsAre(0, 0, 3, 3, 1, 2));
}

using KeptOptions = KeptData;

TEST_F(KeptOptions, NameTheArrays) {
  save(Sequential{Input({1}), Dense(1)}, "mse");
  const Tensor one = ones({2, 1});
  save_arrays(folder / "d.npz", {{"x", one},
                                 {"y", one},
                                 {"a_train", one * 2},
                                 {"b_train", one * 3},
                                 {"a_test", one * 4},
                                 {"b_test", one * 5}});
  succeed(train + "--data d.npz --features a_train --label b_train --history h.json");
  EXPECT_EQ(parse_json(contents(folder / "h.json"))["val_loss"].as_list()[0],
            parse_json(succeed("evaluate t.keras --data d.npz --json"))["loss"]);
  const Data test = load_data(trained(), folder / "d.npz", {.split = Split::test});
  EXPECT_TRUE(close({test.x[0], test.y[0]}, {one * 4, one * 5}));
  save_arrays(folder / "other.npz", {{"x", one}});
  expect_refusal("predict t.keras --data other.npz", "must be named a");
}

TEST_F(KeptOptions, ScaleEverySourceButNoIds) {
  save(Sequential{Input({1}), Dense(1)}, "mse");
  put_labels({"0"});
  save_arrays(folder / "d.npz", {{"x", floats({8}, {1, 1})}, {"y", ones({1})}});
  succeed(train + "--data d.csv --scale 0.5");
  EXPECT_THAT(inputs("d.npz"), ElementsAre(4));
  succeed("train t.keras --out t.keras --data d.npz --scale 1");
  EXPECT_THAT(inputs("d.npz"), ElementsAre(8));
  EXPECT_THAT(inputs("d.csv"), ElementsAre(0.5));
  succeed(train + "--data d.npz --scale 0.25");
  EXPECT_THAT(inputs("d.csv"), ElementsAre(0.25));

  save_arrays(folder / "ids.npz", {{"x", ones({1, 3}, int32)}, {"y", ones({1})}});
  EXPECT_THAT(load_data(save_text_model(), folder / "ids.npz", {.scale = 0.5}).x[0].to_vector(),
              ElementsAre(1, 1, 1));
}

TEST_F(KeptOptions, DoNotScalePixelsTwice) {
  const Sequential model{Input({1, 1, 1}), Flatten(), Dense(1)};
  keep_preprocessing(model, {.inputs = {{"image", {"image"}, {1, 1, 1}, 1.0 / 255, {1, 1, 1}}}});
  save(model, "mse").save(folder / "t.keras");
  save_array(folder / "x.npy", floats({0, 255}, {2, 1, 1, 1}));
  EXPECT_THAT(inputs("x.npy"), ElementsAre(0, ::testing::FloatEq(1)));
  save_array(folder / "x.npy", floats({0, 0.5}, {2, 1, 1, 1}));
  expect_refusal("predict t.keras --data x.npy", "give --scale 1 if they are");
  EXPECT_THAT(inputs("x.npy", {.scale = 1}), ElementsAre(0, 0.5));
}

TEST_F(KeptOptions, LayOutTablesThatDoNotShowAnotherLayout) {
  save(Sequential{Input({1}), Dense(1)}, "mse");
  folder.put("d.csv", "made;today\na;label\n1,250;1\n");
  succeed(train + "--data d.csv --decimal , --header-line 2 --delimiter ';'");
  EXPECT_THAT(inputs("d.csv"), ElementsAre(1.25));
  folder.put("plain.csv", "id,a\n1,2.5\n2,3.5\n");
  EXPECT_THAT(inputs("plain.csv"), ElementsAre(2.5, 3.5));
}

TEST_F(KeptOptions, LayOutBinaryRecords) {
  save(Sequential{Input({2}), Dense(1)}, "mse");
  folder.put("d.bin", "H\1\2\3");
  succeed(train + "--data d.bin --record-bytes 3 --header-bytes 1");
  EXPECT_THAT(inputs("d.bin"), ElementsAre(2, 3));
  save_arrays(folder / "d.npz", {{"x", ones({1, 2})}});
  EXPECT_THAT(inputs("d.npz"), ElementsAre(1, 1));
}

TEST_F(KeptOptions, OfVersion1MeanWhatTheyDid) {
  const auto with = [&](const Model& model, const std::string& entry) {
    Network::of(model).preprocessing = parse_json(R"({"version":1,"inputs":)" + entry + "}");
    model.save(folder / "t.keras");
  };
  with(
      save_text_model(),
      R"([{"kind":"word_ids","fields":["review"],"shape":[3],"padding":"pre","vocabulary":["","[UNK]","plot","good"]}],
    "targets":[{"fields":["mood"],"classifies":true,"class_names":["glad","sad"],"threshold":0.5}])");
  folder.put("new.txt", "good plot");
  EXPECT_THAT(inputs("new.txt"), ElementsAre(0, 3, 2));
  EXPECT_THAT(class_names(trained()), ElementsAre("glad", "sad"));

  folder.put("d.csv", "a\n8\n");
  save_arrays(folder / "d.npz", {{"x", floats({8}, {1, 1})}});
  with(save_classifier(2), R"([{"kind":"numbers","fields":["a"],"shape":[1],"scale":0.5}],"targets":[])");
  EXPECT_THAT(inputs("d.csv"), ElementsAre(4));
  EXPECT_THAT(inputs("d.npz"), ElementsAre(8));
  EXPECT_THAT(predict("d.npz").err, HasSubstr("give --scale"));
  with(save_classifier(2), R"([{"kind":"array","fields":["x"],"shape":[1],"scale":0.25}],"targets":[])");
  EXPECT_THAT(inputs("d.csv"), ElementsAre(2));
  EXPECT_THAT(inputs("d.npz"), ElementsAre(2));
  EXPECT_THAT(class_names(trained()), IsEmpty());
}

TEST_F(KeptData, LargeIntegersFeedFloatsButAreNoIds) {
  const std::int64_t large[] = {3'000'000'000, 1, 2};
  folder.put("x.npy",
             npy_header("<i8", {1, 3}) + std::string(reinterpret_cast<const char*>(large), sizeof large));
  save(Sequential{Input({3}), Dense(1)}, "mse").save(folder / "t.keras");
  EXPECT_THAT(inputs("x.npy"), ElementsAre(3e9, 1, 2));
  EXPECT_EQ(predict("x.npy --stream").out, predict("x.npy").out);
  save_text_model();
  expect_refusal("predict m.keras --data x.npy", "does not fit in int32");
}

using Streaming = KeptData;

TEST_F(Streaming, ASortedTableIsMixedWhereRowsAreHeldOutToo) {
  const Model model = save_classifier(2);
  Strings labels(2000, "a");
  labels.resize(5000, "b");
  const Data data = load_data(model, put_labels(labels), {.stream = true, .validation_split = 0.2});
  // The inputs say nothing, so a loss below chance means that the classes came one after another.
  const History history = model.fit(data, {.batch_size = 50, .verbose = 0, .validation_split = 0.2});
  EXPECT_GT(history.history.at("loss")[0], std::log(2) - 0.01);
  EXPECT_EQ(history.rows[0], 4000);
}

TEST_F(Streaming, FewRowsAreNotPaddedToAHugeBatch) {
  save_classifier(2);
  put_labels({"a", "b", "a"});
  succeed(train + "--data d.csv --batch-size 2000000000 --stream");
  const Tensors streamed = trained().get_weights();
  succeed(train + "--data d.csv");
  EXPECT_TRUE(close(streamed, trained().get_weights()));
}

TEST_F(Streaming, ARunGoesOnFromTheMiddleOfAnEpoch) {
  struct Failing : CallbackDefinition {
    std::string class_name() const override { return "Failing"; }
    void on_train_batch_end(FitState& fit) override {
      if (fails && fit.epoch == 1 && fit.steps > 3) throw std::runtime_error("stop");
    }
    bool fails = false;
  };
  std::string table = "a,label\n";
  for (int i = 0; i < 60; ++i) table += fmt::format("{},{}\n", i / 60.0, i / 30);
  folder.put("d.csv", table);
  save_classifier(2);
  const auto run = [&](const std::string& checkpoints, bool fails) {
    set_random_seed(1);
    const Model model = load_model(folder / "m.keras", {.overrides = {.steps_per_execution = 1}});
    Failing failing;
    failing.fails = fails;
    model.fit(load_data(model, folder / "d.csv", {.stream = true}), {.batch_size = 8,
                                                                     .epochs = 3,
                                                                     .verbose = 0,
                                                                     .callbacks = {failing},
                                                                     .checkpoint_dir = folder / checkpoints,
                                                                     .checkpoint_every = 1});
    return model.get_weights();
  };
  EXPECT_THROW(run("broken", true), std::runtime_error);
  EXPECT_TRUE(close(run("broken", false), run("whole", false), 0));
}

}  // namespace
}  // namespace octavo::testing
