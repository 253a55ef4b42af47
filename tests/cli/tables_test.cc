// Tables as people have them: with ids, gaps, other encodings, and through pipes.

#include <fmt/core.h>

#include "cli/command.h"
#include "keras/json.h"
#include "octavo/octavo.h"

namespace octavo::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Tables : public CommandTest {
 protected:
  /// It gives a + 10 b.
  void save_sum() const {
    const Input a({1}, {.name = "a"}), b({1}, {.name = "b"});
    const Model model({a, b}, Dense(1, {.use_bias = false})(Concatenate()({a, b})));
    model.set_weights({Tensor(std::vector{1.0F, 10.0F}, {2, 1})});
    model.compile({.optimizer = SGD({.learning_rate = 0.0}), .loss = "mse"});
    model.save(folder / "m.keras");
  }

  void save_classifier(std::int64_t classes) const {
    const Sequential model{Input({1}), Dense(classes, {.activation = "softmax"})};
    model.compile({.loss = "sparse_categorical_crossentropy"});
    model.save(folder / "m.keras");
  }

  const std::string train = "train m.keras --out t.keras --quiet --data d.csv ";
};

TEST_F(Tables, KeptColumnsAreCopiedAsTyped) {
  save_sum();
  folder.put("d.csv", "ID,day,a,b,y\n007,\"May 1, 2024\",1,2,-1e-3\n12345678901234567890,=1+1,3,4,-2+3\n");
  const std::string expected =
      "ID,day,y,a,predicted_y\n007,\"May 1, 2024\",-1e-3,1,21\n12345678901234567890,'=1+1,'-2+3,3,43\n";
  EXPECT_EQ(succeed("predict m.keras --data d.csv --keep id,day,y,a"), expected);
  succeed("predict m.keras --data d.csv --keep id,day,y,a --stream --out p.csv");
  EXPECT_EQ(contents(folder / "p.csv"), expected);
  succeed("predict m.keras --data d.csv --keep id --out p.npz");
  EXPECT_EQ(array_names(folder / "p.npz"), (std::vector<std::string>{"ID", "y"}));
  expect_refusal("predict m.keras --data d.csv --keep id --out p.npy", "use .csv or .npz");
  expect_refusal("predict m.keras --data d.csv --keep name", "--keep: it has no column 'name'");
}

TEST_F(Tables, KeptColumnsFollowTheirRowsPastThoseThatAreLeftOut) {
  save_sum();
  folder.put("1.csv", "id,a,b\nu,1,0\n,,\nv,oops,0\nw,3,0\n");
  folder.put("2.csv", "b;id;a\n0;x;4\n");
  EXPECT_EQ(succeed("predict m.keras --data '?.csv' --keep id --skip-bad-records"),
            "file,line,id,y\n1.csv,2,u,1\n1.csv,5,w,3\n2.csv,2,x,4\n");
}

TEST_F(Tables, StandardInputIsReadLikeAFile) {
  save_sum();
  folder.put("d.csv", "id,a,b,y\n01,1,2,21\n02,3,4,41\n");
  EXPECT_EQ(succeed("predict m.keras --data - --keep id < d.csv"), "id,y\n01,21\n02,43\n");
  EXPECT_EQ(octavo("predict m.keras --data -",
                   "gzip -k d.csv && mkfifo pipe && (cat d.csv.gz > pipe &) && exec < pipe")
                .out,
            "y\n21\n43\n");
  succeed("train m.keras --out t.keras --data - --stream --history h.json < d.csv");
  EXPECT_EQ(parse_json(contents(folder / "h.json"))["loss"].as_list()[0], 2);
  save_arrays(folder / "d.npz",
              {{"a", Tensor(std::vector{5.0F}, {1})}, {"b", Tensor(std::vector{1.0F}, {1})}});
  EXPECT_EQ(succeed("predict m.keras --data - < d.npz"), "y\n15\n");
  expect_refusal("predict m.keras --data - --out d.csv < d.csv", "the same run uses that file");
  expect_refusal("predict m.keras --data - < /dev/null", "standard input is empty");
}

TEST_F(Tables, AnEncodingAppliesToShuffledTablesAndToTexts) {
  const Sequential model{Input({2}), Embedding(5, 2), Flatten(), Dense(2, {.activation = "softmax"})};
  model.compile({.loss = "sparse_categorical_crossentropy"});
  model.save(folder / "m.keras");
  folder.put("d.csv", "note;label\r\ntr\xe8s bien;\xe9lu\r\nnul;refus\xe9\r\n");
  expect_refusal(train + "--text note", "--encoding");
  succeed(train + "--text note --encoding cp1252 --stream");
  folder.put("old.txt", "tr\xe8s bien\n");
  folder.put("new.txt", "très bien\n");
  const std::string scores = succeed("predict t.keras --data new.txt");
  EXPECT_THAT(scores, StartsWith("class,y_refusé,y_élu\n"));
  EXPECT_EQ(succeed("predict t.keras --data old.txt --encoding latin1"), scores);
  EXPECT_EQ(succeed("predict t.keras --data - < new.txt"), scores);
  std::filesystem::create_directory(folder / "texts");
  folder.put("texts/1.txt", "tr\xe8s bien");
  EXPECT_THAT(succeed("predict t.keras --data texts --encoding latin1"),
              ::testing::EndsWith(scores.substr(scores.find('\n') + 1)));
  folder.put("new.csv", "id,note\n1,très bien\n");
  EXPECT_EQ(succeed("predict t.keras --data - < new.csv"), scores);
}

TEST_F(Tables, ScoreColumnsCarryTheClassNames) {
  save_classifier(3);
  folder.put("d.csv", "x,class\n0,\"big, old\"\n1,cat\n2,dog\n");
  succeed(train);
  succeed("predict t.keras --data d.csv --out p.npz");
  const std::vector<float> scores = load_array(folder / "p.npz", "y").to_vector();
  const std::string printed = succeed("predict t.keras --data d.csv --keep class");
  EXPECT_THAT(printed, StartsWith("class,predicted_class,\"y_big, old\",y_cat,y_dog\n"));
  EXPECT_THAT(printed, ::testing::EndsWith(fmt::format(",{},{},{}\n", scores[6], scores[7], scores[8])));
}

TEST_F(Tables, InspectDescribesEveryCellAndFailsOnNone) {
  std::string table = "id,price,plan,blank\n";
  for (int i = 0; i < 1500; ++i) table += fmt::format("{},{},{},\n", i, i % 3, i % 3 == 0 ? "basic" : "plus");
  folder.put("d.csv", table + "1500,NA,,\n1501,12 EUR,\x1b[2J,\n1502,-2.5,plus,\n1503,,plus,NA\n");
  const Config summary = parse_json(succeed("data inspect d.csv --json"));
  EXPECT_EQ(summary["count"], 1504);
  const Config::List& columns = summary["fields"].as_list();
  EXPECT_EQ(
      to_json(columns[0]),
      to_json(parse_json(R"({"name": "id", "dtype": "int32", "shape": [], "type": "integer", "missing": 0,
                                   "invalid": 0, "min": 0.0, "max": 1503.0, "distinct": null, "commonest": {}})")));
  EXPECT_EQ(columns[1]["dtype"], "float32");
  EXPECT_EQ(columns[1]["missing"], 2);
  EXPECT_EQ(columns[1]["invalid"], 1);
  EXPECT_EQ(columns[2]["missing"], 1);
  EXPECT_EQ(columns[3]["type"], "empty");
  const std::string printed = succeed("data inspect d.csv");
  EXPECT_THAT(printed, HasSubstr("-2.5 to 2, 4 distinct"));
  EXPECT_THAT(printed, HasSubstr(R"(3 distinct: "plus" (1,002), "basic" (500), "?[2J" (1))"));
  EXPECT_THAT(printed, HasSubstr(R"(line 1503: "12 EUR" is not a number)"));
}

TEST_F(Tables, InspectNamesBadRowsButFailsOnADamagedFile) {
  folder.put("d.csv", "a,b\n1,x\n2,y\n3\n4,caf\xe9\n5,z\n");
  const Outcome outcome = octavo("data inspect d.csv");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, StartsWith("table: 3 records in 1 file(s), and 2 skipped"));
  EXPECT_THAT(outcome.err, ::testing::AllOf(HasSubstr("line 4 has 1 cell"), HasSubstr("--encoding")));
  const Outcome cut =
      octavo("data inspect cut.csv.gz", "(echo a; seq 900000) | gzip | head -c 1000000 > cut.csv.gz");
  EXPECT_EQ(cut.status, 2);
  EXPECT_THAT(cut.err, HasSubstr("cut short"));
}

}  // namespace
}  // namespace octavo::testing
