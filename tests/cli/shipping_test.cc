// The files that a trained model leaves in, and the modules that the command loads.

#include <fmt/core.h>

#include "cli/command.h"
#include "keras/hdf5_file.h"
#include "keras/model_file.h"
#include "octavo/octavo.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

class Shipping : public CommandTest {
 protected:
  Shipping() {
    folder.put("m.keras", contents(fixture("regression.keras")));
    folder.put("d.npz", contents(fixture("regression.npz")));
  }

  bool has_optimizer_state(const std::string& name) const {
    return ModelFile(folder / name).open_weights().paths().contains("optimizer");
  }

  Tensors weights_in(const std::string& name) const {
    return load_model(fixture("regression.json"), {.compile = false, .weights = folder / name}).get_weights();
  }

  const std::string train = "train m.keras --data d.npz --device cpu --seed 1 --epochs 2 --out ";
};

TEST_F(Shipping, ForInferenceDropsTheOptimizerAndKeepsTheWeights) {
  succeed(train + "trained.keras");
  for (const std::string suffix : {".keras", ".weights.h5"}) {
    succeed("convert trained.keras --out all" + suffix);
    succeed("convert trained.keras --for-inference --out lean" + suffix);
    EXPECT_TRUE(has_optimizer_state("all" + suffix));
    EXPECT_FALSE(has_optimizer_state("lean" + suffix));
    EXPECT_TRUE(close(weights_in("lean" + suffix), weights_in("trained.keras"), 0));
  }
  EXPECT_FALSE(load_model(folder / "lean.keras").compile_options());
}

TEST_F(Shipping, ForInferenceKeepsATracedModelsAnswers) {
  for (const std::string name : {"traced_1", "traced_2"}) {
    succeed(fmt::format("convert '{}' --for-inference --out lean.keras", fixture(name + ".keras").string()));
    EXPECT_FALSE(has_optimizer_state("lean.keras"));
    const Model lean = load_model(folder / "lean.keras");
    EXPECT_FALSE(lean.compile_options());
    const auto answers = fixture(name + ".npz");
    EXPECT_TRUE(close(lean.predict(load_array(answers, "x"), {.batch_size = 8}),
                      load_array(answers, "predictions"), 1e-4));
  }
}

TEST_F(Shipping, TrainWritesTheSameWeightsInEachFormat) {
  for (const char* out : {"t.keras", "t.weights.h5", "t.h5"}) succeed(train + out);
  EXPECT_FALSE(close(weights_in("t.keras"), weights_in("m.keras")));
  EXPECT_TRUE(close(weights_in("t.weights.h5"), weights_in("t.keras"), 0));
  EXPECT_TRUE(close(weights_in("t.h5"), weights_in("t.keras"), 0));
  EXPECT_TRUE(Hdf5Reader(folder / "t.h5").has_attribute("", "layer_names"));
}

TEST_F(Shipping, WeightsAloneNeverReplaceAModel) {
  const std::string whole = contents(fixture("legacy/convnet.h5"));
  folder.put("old.h5", whole);
  expect_refusal("train old.h5 --data d.npz --out old.h5", "uses that file for something else");
  expect_refusal("convert old.h5 --out old.h5", "uses that file for something else");
  EXPECT_EQ(contents(folder / "old.h5"), whole);
}

TEST_F(Shipping, AFormatThatCannotServeIsRefusedBeforeTraining) {
  expect_refusal(train + "m.onnx", "must end in .keras, or for weights alone in .weights.h5 or .h5");
  expect_refusal(fmt::format("train '{}' --data '{}' --device cpu --out w.h5",
                             fixture("traced_1.keras").string(), fixture("traced_1.npz").string()),
                 "go in a .weights.h5 file");
}

TEST_F(Shipping, SaysWhatAFileOfWeightsLeavesOut) {
  folder.put("t.csv", "a,b,c,p,q\n1,2,3,0.5,1\n2,1,0,0.25,2\n");
  const Outcome outcome = octavo("train m.keras --data t.csv --label p,q --device cpu --out w.weights.h5");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("cannot hold how the model reads raw data"));
  const std::string with_lookups = fixture("categorical/customers.keras").string();
  EXPECT_THAT(octavo("convert '" + with_lookups + "' --out w.weights.h5").err,
              ::testing::HasSubstr("its vocabulary"));
  EXPECT_EQ(octavo("convert m.keras --out w.weights.h5").err, "");
}

TEST_F(Shipping, ACommandWithoutItsModulesPredictsAndNamesWhatItLacks) {
  std::filesystem::create_directory(folder / "bin");
  std::filesystem::copy(OCTAVO_COMMAND, folder / "bin/octavo");
  const auto alone = [&](const std::string& arguments) {
    return std::system(
        fmt::format("cd '{}' && bin/octavo {} >out 2>err", (folder / "").string(), arguments).c_str());
  };
  EXPECT_EQ(alone("predict m.keras --data d.npz --device cpu"), 0) << contents(folder / "err");
  EXPECT_NE(alone("data inspect http://127.0.0.1:1/d.npz"), 0);
  EXPECT_THAT(contents(folder / "err"), ::testing::HasSubstr("cannot load Octavo's curl module"));
}

}  // namespace
}  // namespace octavo::testing
