// Models with string and lookup layers, against Keras's answers: see tests/fixtures/generate_categorical.py.

#include <gmock/gmock.h>

#include "base/vectors.h"
#include "io/zip.h"
#include "octavo/octavo.h"
#include "support/clusters.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

const FitOptions as_in_keras{.batch_size = 16, .epochs = 2, .verbose = 0, .shuffle = false};

Model saved_model(const std::string& name) { return load_model(fixture("categorical/" + name + ".keras")); }

Tensor answer(const std::string& name) { return load_array(fixture("categorical/answers.npz"), name); }

Data table_for(const Model& model, DataOptions options = {}) {
  return load_data(model, fixture("categorical/table.csv"), options);
}

void expect_keras_ids(const Model& model, std::int64_t batch_size) {
  const Tensors outputs =
      model.predict_all(table_for(model, {.inputs_only = true}), {.batch_size = batch_size});
  ASSERT_EQ(outputs.size(), 25);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    EXPECT_TRUE(close(cast(outputs[i], float32), answer("ids/" + std::to_string(i)), 1e-6)) << "output " << i;
}

void expect_keras_weights(const Model& model) {
  const Tensors weights = model.get_weights();
  ASSERT_EQ(weights.size(), 7);
  for (std::size_t i = 0; i < weights.size(); ++i)
    EXPECT_TRUE(close(weights[i], answer("weights/" + std::to_string(i)), 2e-4)) << "weight " << i;
}

TEST(SavedCategories, GiveKerasIdsAndHashes) { expect_keras_ids(saved_model("ids"), 16); }

TEST(SavedCategories, KeepTheirVocabulariesWhereKerasLooksForThem) {
  const ScratchFolder folder;
  saved_model("ids").save(folder / "again.keras");
  expect_keras_ids(load_model(folder / "again.keras"), 64);
  const ZipReader theirs(fixture("categorical/ids.keras")), ours(folder / "again.keras");
  const auto text = [](const ZipReader& archive, const std::string& name) {
    const auto reader = archive.open(name);
    return reader->read_string(reader->most_left());
  };
  int count = 0;
  for (const std::string& name : theirs.names()) {
    if (!name.ends_with("vocabulary.txt")) continue;
    EXPECT_EQ(text(ours, name), text(theirs, name)) << name;
    ++count;
  }
  EXPECT_EQ(count, 14);
  EXPECT_EQ(load_model(folder / "again.keras").get_layer("user").get_config()["dtype"], "int64");
}

TEST(SavedCategories, TrainAsInKerasOnAnyReplicasLoadedOrStreamed) {
  for (const Cluster& cluster : joined(std::vector{Cluster{"cpu"}}, replicated_clusters())) {
    const StrategyScope scope = cluster.connect().scope();
    const Model model = saved_model("customers");
    const Data data = table_for(model, {.stream = cluster.replicas == 3});
    EXPECT_TRUE(close(model.predict_all(data, {.batch_size = 16})[0], answer("predicted"))) << cluster;
    model.fit(data, as_in_keras);
    expect_keras_weights(model);
  }
}

TEST(SavedCategories, AreAdaptedInTheOrderOfTheirLayers) {
  const Model ours = saved_model("unadapted"), theirs = saved_model("customers");
  EXPECT_TRUE(
      refuses([&] { ours.predict_all(table_for(ours, {.inputs_only = true})); }, "no vocabulary yet"));
  table_for(ours);
  const ScratchFolder folder;
  ours.save(folder / "adapted.keras");
  const Model adapted = load_model(folder / "adapted.keras");
  for (const char* name : {"codes", "words", "names"})
    EXPECT_EQ(get_vocabulary(adapted.get_layer(name)), get_vocabulary(theirs.get_layer(name))) << name;
  EXPECT_TRUE(close(adapted.get_layer("scale").get_weights(), theirs.get_layer("scale").get_weights()));
  std::vector<double> boundaries, expected;
  from_config(adapted.get_layer("bands").get_config()["bin_boundaries"], boundaries);
  from_config(theirs.get_layer("bands").get_config()["bin_boundaries"], expected);
  EXPECT_THAT(boundaries, ::testing::Pointwise(::testing::DoubleNear(1e-4), expected));
}

TEST(SavedCategories, LearnNothingFromHeldOutRows) {
  const ScratchFolder folder;
  const auto path =
      folder.put("rows.csv",
                 "age,code,note,user,word,label\n"
                 "1,1,a,1,oak,0\n3,1,a b,1,oak,1\n1000,2,secret,1,yew,0\n1000,2,secret,1,yew,1\n");
  for (const bool stream : {false, true}) {
    const Model model = saved_model("unadapted");
    load_data(model, path, {.stream = stream, .validation_split = 0.5});
    EXPECT_THAT(get_vocabulary(model.get_layer("words")), ::testing::ElementsAre("", "[UNK]", "a", "b"));
    EXPECT_THAT(get_vocabulary(model.get_layer("codes")), ::testing::ElementsAre("-1", "1"));
    EXPECT_EQ(model.get_layer("scale").get_weights()[0].item(), 2);
  }
}

TEST(SavedCategories, TrainedWeightsGetNoNewVocabulary) {
  const ScratchFolder folder;
  const Model trained = saved_model("unadapted");
  trained.fit(table_for(trained), as_in_keras);
  trained.save_weights(folder / "trained.weights.h5");
  const Model bare =
      load_model(fixture("categorical/unadapted.keras"), {.weights = folder / "trained.weights.h5"});
  EXPECT_TRUE(refuses([&] { table_for(bare); }, "the weights are already trained"));
}

TEST(SavedCategories, ANormalizationBeforeTrainedWeightsIsLeftAlone) {
  const ScratchFolder folder;
  const Sequential model{Input({1}), Normalization({.name = "scale"}), Dense(1)};
  model.compile({.loss = "mse"});
  model.fit(floats({1, 2}, {2, 1}), floats({1, 2}, {2, 1}), {.verbose = 0});
  load_data(model, folder.put("rows.csv", "x,y\n5,1\n7,2\n"));
  EXPECT_EQ(model.get_layer("scale").get_weights()[0].item(), 0);
}

TEST(SavedCategories, AMissingOrDamagedVocabularyIsRefused) {
  const ScratchFolder folder;
  const ZipReader whole(fixture("categorical/customers.keras"));
  const auto load_with = [&](const std::optional<std::string>& vocabulary) {
    std::map<std::string, std::string> texts;
    for (const std::string& name : whole.names()) {
      const auto reader = whole.open(name);
      if (!name.ends_with("string_lookup/vocabulary.txt")) {
        texts[name] = reader->read_string(reader->most_left());
      } else if (vocabulary) {
        texts[name] = *vocabulary;
      }
    }
    std::vector<ZipMember> members;
    for (const auto& [name, text] : texts) members.push_back({name, std::vector<std::string_view>{text}});
    write_zip(folder / "changed.keras", members);
    return load_model(folder / "changed.keras");
  };
  EXPECT_TRUE(refuses([&] { load_with({}); }, "layer 'names': the file lacks its vocabulary"));
  EXPECT_TRUE(refuses([&] { load_with(""); }, "should have 7 tokens"));
  EXPECT_EQ(get_vocabulary(load_with("[UNK]\na\nb\nc\nd\ne\n\n").get_layer("names")).back(), "\n");
  EXPECT_TRUE(refuses([&] { load_with("[UNK]\noak"); }, "should have 7 tokens, but has 2 lines"));
  EXPECT_TRUE(refuses([&] { load_with("[UNK]\na\nb\nc\nd\ne\na"); }, "more than once"));
}

}  // namespace
}  // namespace octavo::testing
