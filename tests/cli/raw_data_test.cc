// Training on, and labelling, the files that people have.

#include <fmt/core.h>
#include <png.h>

#include "cli/command.h"
#include "keras/json.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using Strings = std::vector<std::string>;

class RawData : public CommandTest {
 protected:
  void save(const Model& model, const Loss& loss, double rate = 0.05) const {
    model.compile({.optimizer = Adam({.learning_rate = rate}), .loss = loss, .metrics = {"accuracy"}});
    model.save(folder / "m.keras");
  }

  void put_png(const std::string& name, int side, int shade) const {
    std::filesystem::create_directories((folder / name).parent_path());
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = image.height = side;
    const std::vector<std::uint8_t> pixels(side * side, shade);
    ASSERT_TRUE(png_image_write_to_file(&image, (folder / name).c_str(), 0, pixels.data(), 0, nullptr));
  }

  /// Of each line but the header.
  static Strings column(const std::string& csv, int index) {
    Strings cells;
    std::istringstream lines(csv.substr(csv.find('\n') + 1));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream fields(line);
      for (int i = 0; i <= index; ++i) std::getline(fields, line, ',');
      cells.push_back(line);
    }
    return cells;
  }

  Config scores(const std::string& data) const {
    return parse_json(succeed("evaluate t.keras --json --data " + data));
  }

  const std::string train = "train m.keras --out t.keras --seed 1 --quiet ";
};

TEST_F(RawData, LearnsReviewsAndLabelsNewText) {
  save(Sequential{Input({4}), Embedding(8, 4), LSTM(4), Dense(1, {.activation = "sigmoid"})},
       "binary_crossentropy");
  std::string table = "Id;Review;Mood\r\n";
  for (int i = 0; i < 16; ++i)
    table += fmt::format("{};\"A film; so {}!\";{}\r\n", i, i % 2 ? "GOOD" : "bad", i % 2 ? "=glad" : "sad");
  folder.put("reviews.csv", table);
  expect_refusal(train + "--data reviews.csv", "(--label); there are: Id, Review, Mood");
  expect_refusal(train + "--data reviews.csv --label mood --features id,review",
                 "If 'Review' holds text, pick the inputs with --features or --text");
  expect_refusal("predict m.keras --data reviews.csv --text review", "saved without a vocabulary");
  succeed(train + "--data reviews.csv --text review --label mood --epochs 40");
  EXPECT_EQ(class_names(load_model(folder / "t.keras")), (Strings{"=glad", "sad"}));
  EXPECT_EQ(scores("reviews.csv")["accuracy"], 1);

  folder.put("new.txt", "many more words that are cut: a film so bad\na film, so good\n");
  const std::string printed = succeed("predict t.keras --data new.txt");
  EXPECT_THAT(printed, StartsWith("class,y\n"));
  EXPECT_EQ(column(printed, 0), (Strings{"sad", "'=glad"}));  // a spreadsheet must not run it

  // The ids are those of Keras: by falling count, ties in reverse order, padded at the front.
  folder.put("short.txt", "so unheard good");
  const Data data = load_data(load_model(folder / "t.keras"), folder / "short.txt", {.inputs_only = true});
  EXPECT_EQ(data.x[0].to_vector<int>(), (std::vector{0, 2, 1, 5}));
}

TEST_F(RawData, LearnsAFolderOfImagesAndItsShardsAlike) {
  save(Sequential{Input({4, 4, 3}), Conv2D(2, 3), Flatten(), Dense(2, {.activation = "softmax"})},
       "categorical_crossentropy");
  for (int i = 0; i < 20; ++i)
    put_png(fmt::format("photos/{}/{}.png", i % 2 ? "light" : "dark", i), 5 + i, i % 2 ? 200 + i : i);
  folder.put("photos/dark/Thumbs.db", "");
  const Outcome trained =
      octavo(train + "--data photos --scale 1/255 --epochs 30 --validation-split 0.3 --history h.json");
  EXPECT_THAT(trained.err, HasSubstr("skipped 1 stray file"));
  EXPECT_EQ(parse_json(contents(folder / "h.json"))["val_accuracy"].as_list().back(), 1);

  put_png("new/a.png", 9, 250);
  put_png("new/c.PNG", 3, 5);
  folder.put("new/b.png", contents(folder / "new/a.png").substr(0, 50));
  expect_refusal("predict t.keras --data new", "new/b.png");
  const std::string printed = succeed("predict t.keras --data new --skip-bad-records");
  EXPECT_EQ(column(printed, 0), (Strings{"new/a.png", "new/c.PNG"}));
  EXPECT_EQ(column(printed, 1), (Strings{"light", "dark"}));

  const Config summary = parse_json(succeed("data inspect photos --json"));
  EXPECT_EQ(summary["count"], 20);
  EXPECT_EQ(summary["classes"]["light"], 10);
  EXPECT_EQ(summary["fields"].as_list()[0]["shape"], to_config(Shape{none, none, 1}));
  EXPECT_THAT(succeed("data convert photos --out p.tfrecord --shard-size 1KB"), HasSubstr("p-00001-of-"));
  EXPECT_NEAR(scores("'p-*'")["loss"].as_double(), scores("photos")["loss"].as_double(), 1e-6);
}

TEST_F(RawData, FoldersNamedByNumbersHoldThoseClasses) {
  const Sequential model{Input({2, 2}), Flatten(), Dense(12, {.activation = "softmax"})};
  save(model, "sparse_categorical_crossentropy");
  for (int i = 0; i < 12; ++i) put_png(fmt::format("digits/{}/a.png", i), 2, i);
  const Data data = load_data(model, folder / "digits");
  EXPECT_EQ(data.y[0].to_vector(), max(data.x[0], {1, 2}).to_vector());
}

TEST_F(RawData, PadsSequencesAndNeverScalesIds) {
  const Sequential model{Input({3}), Embedding(9, 2), LSTM(2), Dense(1)};
  save(model, "mse");
  TFRecordWriter writer(folder / "ids.tfrecord");
  writer.write(serialize_example({{"ids", arange(2) + 7}, {"label", 0.5}}));
  writer.close();
  EXPECT_EQ(load_data(model, folder / "ids.tfrecord", {.scale = 0.1}).x[0].to_vector(),
            (std::vector{0.F, 7.F, 8.F}));
}

class RawNumbers : public RawData {
 protected:
  RawNumbers() {
    save(Sequential{Input({2}), Dense(3, {.activation = "softmax"})}, "sparse_categorical_crossentropy");
    save_arrays(folder / "d.npz", {{"x", x}, {"y", y}});
    save_array(folder / "x.npy", x);
    save_array(folder / "y.npy", y);
    const std::vector<float> values = x.to_vector(), labels = y.to_vector();
    for (std::size_t i = 0; i < labels.size(); ++i)
      table += fmt::format("{},{},{}\n", values[2 * i + 1], labels[i], values[2 * i]);
    folder.put("d.csv", table);
  }

  Tensors weights_after(const std::string& data) const {
    succeed(train + "--batch-size 8 --epochs 2 --validation-split 0.25 --no-shuffle --data " + data);
    return load_model(folder / "t.keras").get_weights();
  }

  Tensor x = normal_tensor({41, 2}, 1), y = index_tensor({41}, 3, 2);
  std::string table = "b,label,a\n";
};

TEST_F(RawNumbers, EverySourceTrainsAsTheArraysDo) {
  const Tensors expected = weights_after("d.npz");
  succeed("data convert d.npz --out d.tfrecord --shard-size 0 --compression gzip");
  succeed("data convert d.csv --out c.tfrecord --shard-size 1KB");
  for (const std::string data :
       {"d.csv --features a,b", "d.tfrecord", "'c-*' --features a,b", "x.npy --targets y.npy"}) {
    EXPECT_TRUE(close(weights_after(data), expected)) << data;
    EXPECT_TRUE(close(weights_after(data + " --stream"), expected)) << data;
  }
}

TEST_F(RawNumbers, AStreamedPassIsShuffledAndHasEachRowOnce) {
  succeed("data convert d.npz --out d.tfrecord --shard-size 500");
  const auto run = [&](const std::string& arguments) {
    succeed(train + "--batch-size 8 --stream --history h.json --data " + arguments);
    return parse_json(contents(folder / "h.json"))["loss"].as_list()[0].as_double();
  };
  for (const std::string data : {"'d-*'", "x.npy --targets y.npy"}) {
    EXPECT_NEAR(run(data + " --learning-rate 0"), run(data + " --learning-rate 0 --no-shuffle"), 1e-5);
    EXPECT_EQ(run(data), run(data));
    EXPECT_NE(run(data), run(data + " --no-shuffle"));
  }
}

TEST_F(RawNumbers, TheModelKeepsTheColumnsOrderAndTheScale) {
  succeed(train + "--data d.csv --features a,b --scale 0.5");
  folder.put("new.csv", "note,A,B\nfirst,2,-4\n");
  succeed("predict t.keras --data new.csv --out p.npz");
  EXPECT_EQ(array_names(folder / "p.npz"), (Strings{"class", "y"}));
  EXPECT_TRUE(close(load_array(folder / "p.npz", "y"),
                    load_model(folder / "t.keras").predict(Tensor(std::vector{1.F, -2.F}, {1, 2}))));
  folder.put("other.csv", "a,c\n1,2\n");
  expect_refusal("predict t.keras --data other.csv", "it has no column 'b', only: a, c");
}

TEST_F(RawNumbers, RefusesWhatWouldSilentlyMixColumnsOrFiles) {
  succeed(train + "--data d.csv");
  folder.put("other.csv", "a,b,y\n1,2,0\n");
  expect_refusal("evaluate t.keras --data other.csv", "trained to give label, which is not among: a, b, y");
  expect_refusal("train t.keras --out u.keras --data d.csv --label a", "takes 'a' as an input");
  expect_refusal("predict t.keras --data '*.csv' --out other.csv", "the same run uses that file");
  std::filesystem::create_directory(folder / "both");
  for (const char* name : {"both/train.csv", "both/test.csv"}) folder.put(name, table);
  expect_refusal(train + "--data both", "both/train.csv and both/test.csv");
}

TEST_F(RawNumbers, NewClassesJoinOrReplaceTheSavedOnes) {
  const auto train_on = [&](const std::string& first, const std::string& second) {
    folder.put("c.csv", "a,b,label\n1,2," + first + "\n3,4," + second + "\n");
    return "train m.keras --out m.keras --data c.csv";
  };
  succeed(train_on("dog", "cat"));
  succeed(train_on("ant", "dog"));
  EXPECT_EQ(class_names(load_model(folder / "m.keras")), (Strings{"cat", "dog", "ant"}));
  expect_refusal(train_on("red", "blue"), "give --label label to replace them");
  succeed(train_on("red", "blue") + std::string(" --label label"));
  EXPECT_EQ(class_names(load_model(folder / "m.keras")), (Strings{"blue", "red"}));
}

TEST_F(RawNumbers, ABadRowIsNamedOrSkippedAndCounted) {
  folder.put("d.csv", table + "1,2\n1,7,3\n1,2,3\n");
  expect_refusal(train + "--data d.csv", "line 43");
  const Outcome outcome = octavo(train + "--data d.csv --skip-bad-records");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("line 44: label 7 is outside the model's classes"));
  EXPECT_THAT(outcome.err, HasSubstr("skipped 2 bad record"));
}

TEST_F(RawNumbers, ReadsBinaryRecords) {
  folder.put("d.bin", std::string("HEAD\2\x10\x20\1\x30\x40", 10));
  const Data data = load_data(load_model(folder / "m.keras"), folder / "d.bin",
                              {.source = {.record_bytes = 3, .header_bytes = 4}});
  EXPECT_EQ(data.x[0].to_vector<int>(), (std::vector{0x10, 0x20, 0x30, 0x40}));
  EXPECT_EQ(data.y[0].to_vector<int>(), (std::vector{2, 1}));
}

}  // namespace
}  // namespace octavo::testing
