// Files in the first formats, as the command wrote them then: see fixtures/generate_format_1.py.

#include <sstream>

#include "cli/command.h"
#include "keras/json.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

namespace fs = std::filesystem;

class Format1 : public CommandTest {
 protected:
  Format1() { fs::copy(fixture("format_1"), folder / ""); }

  /// The classes exactly, and the scores but for rounding. The scores' columns had no names then.
  void expect_predictions(const std::string& model, const std::string& data) const {
    std::string ours = succeed("predict " + model + ".keras --device cpu --data " + data);
    std::string theirs = contents(folder / (model + "_predictions.csv"));
    for (std::string* table : {&ours, &theirs}) {
      table->erase(0, table->find('\n'));
      std::ranges::replace(*table, ',', ' ');
    }
    std::istringstream actual(ours), expected(theirs);
    for (std::string cell, wanted; expected >> wanted;) {
      ASSERT_TRUE(actual >> cell);
      if (std::isdigit(wanted[0]) != 0) {
        EXPECT_NEAR(std::stod(cell), std::stod(wanted), 1e-5);
      } else {
        EXPECT_EQ(cell, wanted);
      }
    }
  }
};

TEST_F(Format1, AModelKeepsItsVocabularyPaddingAndClasses) { expect_predictions("text", "reviews.csv"); }

TEST_F(Format1, AModelKeepsItsColumnsScaleAndThreshold) { expect_predictions("table", "sizes.csv"); }

// Its saved threshold is 0.5.
TEST_F(Format1, AHingeClassifierDecidesAtZero) {
  std::istringstream table(succeed("predict hinge.keras --device cpu --data sizes.csv"));
  int below_half = 0;
  std::string row;
  for (std::getline(table, row); std::getline(table, row);) {
    const double score = std::stod(row.substr(row.find(',') + 1));
    EXPECT_EQ(row.substr(0, row.find(',')), score > 0 ? "wide" : "tall");
    below_half += score > 0 && score < 0.5 ? 1 : 0;
  }
  EXPECT_GT(below_half, 0);
}

TEST_F(Format1, AModelKeepsItsPreprocessingWhenItIsSavedAgain) {
  fs::rename(folder / "text.keras", folder / "first.keras");
  succeed("convert first.keras --out text.keras");
  expect_predictions("text", "reviews.csv");
}

TEST_F(Format1, ACheckpointResumesInTheMiddleOfAnEpoch) {
  const Outcome outcome = octavo(
      "train text.keras --data reviews.csv --validation-data reviews.csv --batch-size 3 --epochs 4 --seed 7 "
      "--reduce-lr 1 --reduce-lr-factor 0.5 --min-delta 10 --early-stopping 9 "
      "--device cpu --checkpoint-dir . --out resumed.keras --history resumed.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("after step 4 of epoch 3"));
  EXPECT_TRUE(close(load_model(folder / "resumed.keras").get_weights(),
                    load_model(folder / "unbroken.keras").get_weights(), 1e-4));
  const Config resumed = parse_json(contents(folder / "resumed.json"));
  const Config unbroken = parse_json(contents(folder / "unbroken.json"));
  for (const char* name : {"loss", "accuracy", "val_loss", "learning_rate"}) {
    for (std::size_t epoch = 0; epoch < 4; ++epoch) {
      EXPECT_NEAR(resumed[name].as_list().at(epoch).as_double(),
                  unbroken[name].as_list().at(epoch).as_double(), 1e-4)
          << name;
    }
  }
}

}  // namespace
}  // namespace octavo::testing
