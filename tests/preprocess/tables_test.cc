// From a table's columns to a model's rows: names, gaps, scale and windows.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "octavo/octavo.h"
#include "preprocess/file_rows.h"
#include "support/files.h"
#include "support/tensors.h"
#include "train/batches.h"

namespace octavo::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Floats = std::vector<float>;

class TableData : public ::testing::Test {
 protected:
  static Model compiled(const Model& model, const Loss& loss = "mse") {
    model.compile({.loss = loss});
    return model;
  }
  static Model linear(const Shape& row, std::int64_t outputs = 1) {
    return compiled(Sequential{Input(row), Flatten(), Dense(outputs)});
  }

  Data load(const Model& model, const std::string& table, const DataOptions& options = {}) const {
    return load_data(model, folder.put("d.csv", table), options);
  }
  Model reloaded(const Model& model) const {
    model.save(folder / "m.keras");
    return load_model(folder / "m.keras");
  }
  std::string notes_from(const Model& model, const std::string& table,
                         const DataOptions& options = {}) const {
    ::testing::internal::CaptureStderr();
    load(model, table, options);
    return ::testing::internal::GetCapturedStderr();
  }

  /// Each row's values, those of its inputs first.
  static std::vector<Floats> streamed(const Data& data, std::optional<std::uint64_t> seed = {}) {
    std::vector<Floats> rows;
    for (DatasetIterator all = data.files->rows(seed).iterator(); const auto row = all.next();) {
      rows.emplace_back();
      for (const Tensor& tensor : *row)
        std::ranges::copy(tensor.to_vector(), std::back_inserter(rows.back()));
    }
    return rows;
  }

  /// Day i has the load i and the heat 100 + i.
  static std::string series(int days) {
    std::string table = "day,load,heat\n";
    for (int i = 0; i < days; ++i) table += fmt::format("2024-01-{:02},{},{}\n", i + 1, i, 100 + i);
    return table;
  }

  ScratchFolder folder;
};

TEST_F(TableData, ColumnsFeedTheInputsOfTheirNamesAndNoOthers) {
  const Input age({1}, {.name = "age"}), size({1}, {.name = "size"});
  const Model model = compiled(Model({age, size}, Dense(1)(Concatenate()({age, size}))));
  EXPECT_TRUE(refuses([&] { load(model, "id,age,y\n7,1,0\n"); },
                      "no column is named after the model's input 'size'"));
  EXPECT_THAT(streamed(load(model, "id,Size,day,age,y\n7,2,May 1,1,0\n")), ElementsAre(Floats{1, 2, 0}));
}

TEST_F(TableData, TextAndKeptColumnsAreLeftOutOfALoneInputThatTheRestFill) {
  EXPECT_THAT(streamed(load(linear({2}), "day,a,b,y\n2024-01-01,1,2,3\n")), ElementsAre(Floats{1, 2, 3}));
  EXPECT_THAT(streamed(load(linear({2}), "id,a,b\n7,1,2\n", {.inputs_only = true, .keep = "id"})),
              ElementsAre(Floats{1, 2}));
  EXPECT_TRUE(refuses([&] { load(linear({3}), "plan,a,b,y\nplus,1,2,3\n"); }, "StringLookup"));
}

TEST_F(TableData, MissingCellsAreFilledFromTheTrainingRowsAlone) {
  const std::string table = "a,b,y\n1,,0\nNA,4,0\n2,8,0\n9,null,0\n1000,1000,0\n";
  EXPECT_TRUE(refuses([&] { load(linear({2}), table); }, "--missing mean, median or a number"));
  for (const auto& [rule, a, b] :
       {std::tuple{"mean", 4.0F, 6.0F}, {"median", 2.0F, 6.0F}, {"-1.5", -1.5F, -1.5F}}) {
    const Model model = linear({2});
    EXPECT_EQ(load(model, table, {.validation_split = 0.2, .missing = rule}).x[0].to_vector(),
              (Floats{1, b, a, 4, 2, 8, 9, b, 1000, 1000}))
        << rule;
    // They are saved, even where a new file has no number to show that its column holds any.
    for (const char* again : {"", rule})
      EXPECT_EQ(
          load(reloaded(model), "id,b,a\n1,NA,\n", {.inputs_only = true, .missing = again}).x[0].to_vector(),
          (Floats{a, b}))
          << rule;
  }
}

TEST_F(TableData, WhatCannotBeFilledIsRefused) {
  EXPECT_TRUE(
      refuses([&] { load(linear({1}), "a,y\n1,2\n3,\n", {.missing = "mean"}); }, "line 3, column \"y\""));
  EXPECT_TRUE(refuses([&] { load(linear({2}), "a,b,y\n1,,2\n", {.missing = "mean"}); }, "'b' has no values"));
  EXPECT_TRUE(refuses([&] { load(linear({1}), "a,y\n1,2\n", {.missing = "mode"}); }, "not 'mode'"));
  const Model ids = compiled(Sequential{Input({1}, int32), Embedding(9, 1), Flatten()});
  EXPECT_TRUE(refuses([&] { load(ids, "a,y\n1,2\n", {.missing = "0.5"}); }, "cannot hold 0.5"));
  EXPECT_EQ(load(ids, "a,y\n1,0\n2,0\n2,0\n,0\n", {.missing = "mean"}).x[0].to_vector(),
            (Floats{1, 2, 2, 2}));
}

TEST_F(TableData, ColumnsFarFromUnitScaleArePointedOutUnlessALayerScalesThem) {
  const std::string table = "income,share,y\n52000,0.5,1\n52000,0.25,0\n";
  EXPECT_EQ(notes_from(compiled(Sequential{Input({2}), Rescaling(1e-4), Dense(1)}), table), "");
  EXPECT_EQ(notes_from(linear({2}), table, {.scale = 1e-4}), "");
  EXPECT_THAT(notes_from(linear({2}), table),
              ::testing::AllOf(HasSubstr("'income' (around 52000)"), HasSubstr("Normalization"),
                               Not(HasSubstr("share"))));
}

TEST_F(TableData, ASeriesIsCutIntoWindowsAndTheLabelsThatFollow) {
  const Model model = linear({2, 2}, 2);
  EXPECT_TRUE(refuses(
      [&] {
        load(model, series(5), {.label = "load", .features = {"load", "heat"}});
      },
      "--window 2"));
  const Data data = load(model, series(5), {.label = "load", .window = 2, .horizon = 2});
  EXPECT_TRUE(data.x.empty());
  EXPECT_THAT(streamed(data), ElementsAre(Floats{0, 100, 1, 101, 2, 3}, Floats{1, 101, 2, 102, 3, 4}));
  // A prediction needs no labels, so the last window looks past the end.
  const Model saved = reloaded(model);
  const Data fresh = load(saved, series(3), {.inputs_only = true, .keep = "day"});
  EXPECT_THAT(streamed(fresh), ElementsAre(Floats{0, 100, 1, 101}, Floats{1, 101, 2, 102}));
  const NamedArrays columns = describe_predictions(saved, saved.predict_all(fresh, {.verbose = 0}), fresh);
  EXPECT_THAT(columns[0].second.strings(), ElementsAre("2024-01-02", "2024-01-03"));
}

TEST_F(TableData, NoWindowCrossesTheValidationSplit) {
  const Model model = linear({2});
  Data training =
      load(model, series(10), {.label = "load", .features = "load", .validation_split = 0.4, .window = 2});
  const Data held_out = split_off_validation(model, training, 0.4);
  const std::vector<Floats> expected{{0, 1, 2}, {1, 2, 3}, {2, 3, 4}, {3, 4, 5}};
  EXPECT_EQ(streamed(training), expected);
  EXPECT_THAT(streamed(training, 1), ::testing::UnorderedElementsAreArray(expected));
  EXPECT_THAT(streamed(held_out), ElementsAre(Floats{6, 7, 8}, Floats{7, 8, 9}));
  EXPECT_TRUE(refuses([&] { model.fit(load(model, series(10)), {.verbose = 0, .validation_split = 0.2}); },
                      "the validation part's 2 row(s) hold no window"));
}

TEST_F(TableData, NoWindowSpansFilesOrBadRowsOrHasAMissingLabel) {
  const DataOptions options{.label = "v", .window = 2};
  folder.put("1.csv", "v\n1\n2\n3\n");
  folder.put("2.csv", "v\n4\n5\n6\n");
  EXPECT_THAT(streamed(load_data(linear({2, 1}), folder / "[12].csv", options)),
              ElementsAre(Floats{1, 2, 3}, Floats{4, 5, 6}));
  const std::string gap = "v\n1\n2\n3\nNA\n4\n5\n6\n";
  EXPECT_THAT(
      streamed(load(linear({2, 1}), gap, {.label = "v", .source = {.skip_bad_records = true}, .window = 2})),
      ElementsAre(Floats{1, 2, 3}, Floats{4, 5, 6}));
  EXPECT_THAT(streamed(load(linear({2, 1}), gap, {.label = "v", .missing = "0", .window = 2})),
              ElementsAre(Floats{1, 2, 3}, Floats{3, 0, 4}, Floats{0, 4, 5}, Floats{4, 5, 6}));
}

TEST_F(TableData, ColumnsInMemoryAreFilledAndCutAsTheTableWas) {
  const Model model = linear({2, 1});
  load(model, "v\n1\n2\n6\n", {.label = "v", .missing = "mean", .window = 2});
  const Tensor x = data_from_columns(model, {{"v", Tensor(Floats{7, std::nanf(""), 9}, {3})}}).x[0];
  EXPECT_EQ(x.shape(), (Shape{2, 2, 1}));
  EXPECT_EQ(x.to_vector(), (Floats{7, 3, 3, 9}));
}

TEST_F(TableData, LayersAreAdaptedToTheTrainingWindowsAlone) {
  const Model model =
      compiled(Sequential{Input({2, 1}), Normalization({.name = "scale"}), Flatten(), Dense(1)});
  load(model, series(10), {.label = "load", .features = "load", .validation_split = 0.4, .window = 2});
  EXPECT_FLOAT_EQ(model.get_layer("scale").get_weights()[0].item(), 2);  // of 0 1, 1 2, 2 3 and 3 4
}

TEST_F(TableData, ASeriesThatGoesBackInTimeIsPointedOut) {
  const auto notes = [&](const char* first, const char* second, const char* third) {
    return notes_from(linear({2}), fmt::format("day,v\n{},1\n{},2\n{},3\n", first, second, third),
                      {.label = "v", .features = "v", .window = 2});
  };
  EXPECT_EQ(notes("2023-12-31 23:00", "2024-01-01 00:00", "2024-01-01 01:00"), "");
  EXPECT_EQ(notes("1/31/2024", "2/1/2024", "2/2/2024"), "");
  EXPECT_EQ(notes("31.01.2024", "01.02.2024", "02.02.2024"), "");
  EXPECT_THAT(notes("2024-01-01", "2024-01-02", "2024-01-01"), HasSubstr("line 4: column \"day\" goes back"));
  EXPECT_THAT(notes("01/03/2024", "01/02/2024", "12/29/2023"), HasSubstr("line 3: column \"day\" goes back"));
}

TEST_F(TableData, ACategoryInAnotherSpellingIsPointedOut) {
  const Model model =
      compiled(Sequential{Input({1}, DType::string), StringLookup(), Embedding(4, 1), Flatten()});
  load(model, "plan,y\nfür,1\n7,0\n");
  const auto notes = [&](const std::string& value) {
    return notes_from(model, "plan\n" + value + "\n", {.inputs_only = true});
  };
  EXPECT_EQ(notes("für\ngold"), "");
  for (const std::string value : {"FÜR", "fu\u0308r", "7.0"})
    EXPECT_THAT(notes(value), HasSubstr("spells it \"" + value));
}

TEST_F(TableData, ASavedDecimalMarkMakesNoThousandsInAnotherFile) {
  const Model model = linear({1});
  load(model, "x;y\n1,500;1\n2,250;2\n", {.source = {.csv = {.decimal = ','}}});
  for (const char* table : {"id,x\na,1.500\n", "id;x\na;1,500\n"})
    EXPECT_EQ(load(model, table, {.inputs_only = true}).x[0].item(), 1.5) << table;
  EXPECT_TRUE(refuses([&] { load(model, "id;x\na;1.500\n", {.inputs_only = true}); }, "--decimal"));
}

TEST_F(TableData, ABlankRowInASeriesIsAMissingStep) {
  for (const char* table : {"v\n\n1\n2\n\n3\n4\n\n", "v,w\n,\n1,0\n\n2,0\n,\n3,0\n4,0\n,\n"}) {
    DataOptions options{.label = "v", .features = "v", .window = 1};
    EXPECT_TRUE(refuses([&] { load(linear({1}), table, options); }, "the cell is empty"));
    options.source.skip_bad_records = true;
    EXPECT_THAT(streamed(load(linear({1}), table, options)), ElementsAre(Floats{1, 2}, Floats{3, 4}));
    options.missing = "9";
    EXPECT_THAT(streamed(load(linear({1}), table, options)),
                ElementsAre(Floats{1, 2}, Floats{9, 3}, Floats{3, 4}));
  }
}

TEST_F(TableData, AWindowWhoseClassIsMissingIsLeftOut) {
  for (const char* table : {"x,label\n1,up\n2,NA\n3,down\n4,up\n", "x,label\n1,1\n2,\n3,0\n4,1\n"}) {
    const Model model = compiled(Sequential{Input({1}), Dense(2)}, "sparse_categorical_crossentropy");
    EXPECT_THAT(streamed(load(model, table, {.missing = "mean", .window = 1})),
                ElementsAre(Floats{2, 0}, Floats{3, 1}));
  }
}

TEST_F(TableData, LargeTargetsArePointedOutUnlessTheOutputIsScaled) {
  const std::string table = "x,y\n1,5000\n";
  EXPECT_EQ(notes_from(compiled(Sequential{Input({1}), Dense(1), Rescaling(5000)}), table), "");
  EXPECT_THAT(notes_from(linear({1}), table), HasSubstr("the targets in 'y' (around 5000)"));
}

TEST_F(TableData, WideIntegersAreFilledSkippedAndNamedLikeOtherNumbers) {
  const Model model = load_model(fixture("categorical/customers.keras"));
  std::string table = "age,code,note,word,label,user\n";
  for (const char* user : {"4611686018427387905", "", "\"1,234\"", "7.0"})
    table += fmt::format("1,3,a,b,0,{}\n", user);
  const auto users = [&](const DataOptions& options) {
    const Tensor column = load(model, table, options).x[3];
    return std::vector<std::string>(column.strings().begin(), column.strings().end());
  };
  EXPECT_TRUE(refuses([&] { users({}); }, "d.csv: line 3: column \"user\": the cell is empty"));
  EXPECT_THAT(users({.source = {.skip_bad_records = true}}), ElementsAre("4611686018427387905", "1234", "7"));
  EXPECT_THAT(users({.missing = "-1"}), ElementsAre("4611686018427387905", "-1", "1234", "7"));
}

TEST_F(TableData, AWindowMayBeClassified) {
  const Model model = compiled(Sequential{Input({none, 1}), LSTM(2), Dense(2)}, "categorical_crossentropy");
  EXPECT_THAT(streamed(load(model, "x,label\n1,up\n2,up\n3,down\n4,up\n", {.window = 2})),
              ElementsAre(Floats{1, 2, 1, 0}, Floats{2, 3, 0, 1}));
}

TEST_F(TableData, WindowsThatDoNotFitTheModelAreRefused) {
  const auto refused = [&](const Model& model, std::int64_t window, std::int64_t horizon, const char* words) {
    return refuses(
        [&] {
          load(model, series(6), {.label = "load", .features = "load", .window = window, .horizon = horizon});
        },
        words);
  };
  EXPECT_TRUE(refused(linear({3, 1}), 2, 1, "not windows of 2 steps"));
  EXPECT_TRUE(refused(linear({3, 1}), 3, 2, "a horizon of 2 has 2"));
  EXPECT_TRUE(refused(linear({6, 1}), 6, 1, "6 row(s) hold no window"));
  EXPECT_TRUE(refused(linear({1}), 0, 2, "--horizon needs"));
}

}  // namespace
}  // namespace octavo::testing
