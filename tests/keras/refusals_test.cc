#include <fmt/core.h>
#include <gtest/gtest.h>
#include <hdf5.h>

#include <random>

#include "keras/edited_file.h"
#include "keras/hdf5_file.h"
#include "keras/json.h"
#include "keras/replaced_value.h"
#include "octavo/error.h"
#include "octavo/model.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

::testing::AssertionResult refused(const std::filesystem::path& path, const std::string& words) {
  return refuses([&] { load_model(path); }, words);
}

constexpr const char* head_kernel = "layers/dense_1/vars/0";

/// Loads the regression model after `put` has replaced the kernel of its layer "head", of shape (5, 2).
void load_with_kernel(const std::function<void(hid_t file)>& put) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.put("m.weights.h5", contents(fixture("regression.weights.h5")));
  {
    const Hdf5Id file(H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
    H5Ldelete(file, head_kernel, H5P_DEFAULT);
    put(file);
  }
  load_model(fixture("regression.keras"), {.weights = path});
}

using Sizes2 = std::array<hsize_t, 2>;

/// A kernel that is never written. `configure` gets its creation properties and its space.
void load_with_empty_kernel(Sizes2 sizes, const std::function<void(hid_t, hid_t)>& configure) {
  load_with_kernel([&](hid_t file) {
    const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE)), space(H5Screate_simple(2, sizes.data(), nullptr));
    configure(creation, space);
    const Hdf5Id made(
        H5Dcreate2(file, head_kernel, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  });
}

TEST(Hdf5, NeverLeavesTheFile) {
  const std::string other = fixture("regression.weights.h5");
  const auto external_link = [&](hid_t file) {
    H5Lcreate_external(other.c_str(), head_kernel, file, head_kernel, H5P_DEFAULT, H5P_DEFAULT);
  };
  const auto soft_link = [](hid_t file) {
    H5Lcreate_soft("/layers", file, head_kernel, H5P_DEFAULT, H5P_DEFAULT);
  };
  const auto external = [&](hid_t creation, hid_t) { H5Pset_external(creation, other.c_str(), 0, 40); };
  const auto mapped = [&](hid_t creation, hid_t space) {
    H5Pset_virtual(creation, space, other.c_str(), head_kernel, space);
  };
  EXPECT_TRUE(refuses([&] { load_with_kernel(external_link); }, "HDF5 link"));
  EXPECT_TRUE(refuses([&] { load_with_kernel(soft_link); }, "HDF5 link"));
  EXPECT_TRUE(refuses([&] { load_with_empty_kernel({5, 2}, external); }, "external storage"));
  EXPECT_TRUE(refuses([&] { load_with_empty_kernel({5, 2}, mapped); }, "virtual storage"));
}

TEST(Hdf5, RefusesWeightsThatAreNotThere) {
  const auto chunked = [](hid_t creation, hid_t) { H5Pset_chunk(creation, 2, Sizes2{2, 2}.data()); };
  EXPECT_TRUE(refuses([] { load_with_kernel([](hid_t) {}); }, "head/kernel"));
  EXPECT_TRUE(refuses([&] { load_with_empty_kernel({5, 2}, chunked); }, "only 0 bytes are stored"));
  EXPECT_TRUE(refuses([&] { load_with_empty_kernel({1 << 20, 1 << 20}, chunked); }, "head/kernel"));
}

TEST(Config, ShapesAreCheckedBeforeWeightsAreMade) {
  EXPECT_TRUE(refused(EditedFile().replace("\"units\": 2", "\"units\": 1099511627776").write(), "head"));
  EXPECT_TRUE(refused(EditedFile().replace("\"units\": 2", "\"units\": -3").write(), "head"));
}

TEST(Config, AllUnsupportedLayersAndOptionsAreListed) {
  EditedFile file("towers.keras");
  file.replace("\"Dense\"", "\"MyBlock\"")
      .replace("\"relu\"", "\"wiggle\"")
      .replace("\"mask\": null", "\"mood\": 3");
  for (const char* words : {"edited.keras", "MyBlock", "wiggle", "'mood'"})
    EXPECT_TRUE(refused(file.write(), words));
}

TEST(Config, BrokenWiringIsRefused) {
  const auto with_source = [](const std::string& source, const std::string& words) {
    return refused(EditedFile("towers.keras")
                       .replace("\"keras_history\": [\"left\", 0, 0]", "\"keras_history\": " + source)
                       .write(),
                   words);
  };
  EXPECT_TRUE(with_source("[\"ghost\", 0, 0]", "'ghost'"));
  EXPECT_TRUE(with_source("[\"kind\", 0, 0]", "not connected"));
  EXPECT_TRUE(with_source("[\"left\", 0, 4]", "no output 4"));
}

TEST(Config, HasLimits) {
  EditedFile file;
  file.members["config.json"] = std::string(100'000, '[');
  EXPECT_TRUE(refused(file.write(), "config.json: the JSON is nested more than 128 deep"));
  file.members["config.json"] = std::string(most_json_bytes + 1, ' ');
  EXPECT_TRUE(refused(file.write(), "the limit is 16"));
}

TEST(Config, NestedModelsCannotMultiplyTheWork) {
  const auto twice = [](const std::string& layer, const std::string& name, const std::string& inner,
                        int first) {
    const auto call = [](const std::string& source) {
      return R"({"kwargs": {}, "args": [{"class_name": "__keras_tensor__", "config": {"keras_history": [")" +
             source + R"(", 0, 0]}}]})";
    };
    return fmt::format(R"("class_name": "Functional", "config": {{"name": "{0}", "input_layers": ["x", 0, 0],
        "output_layers": ["{1}", {2}, 0], "layers": [
        {{"class_name": "InputLayer", "name": "x", "inbound_nodes": [], "config": {{"name": "x", "batch_shape": [null, 1]}}}},
        {{{3}, "name": "{1}", "inbound_nodes": [{4}, {5}]}}]}})",
                       name, inner, first + 1, layer, call("x"), call(inner));
  };
  std::string model = R"("class_name": "Identity", "config": {"name": "m0", "trainable": true})";
  for (int depth = 0; depth < 25; ++depth)
    model = twice(model, fmt::format("m{}", depth + 1), fmt::format("m{}", depth), depth > 0);
  const ScratchFolder folder;
  EXPECT_TRUE(refused(folder.put("m.json", R"({"module": "keras", )" + model + "}"), "expand to more than"));
}

TEST(Config, AnyWrongValueLoadsOrIsRefused) {
  const Config::List& wrong = wrong_values();
  std::mt19937 random(1);
  int refusals = 0;
  for (const char* name : {"convnet.keras", "sentiment.keras", "towers.keras", "keyed.keras",
                           "legacy/graph.keras", "legacy/sequences.keras"}) {
    EditedFile file(name);
    const Config good = parse_json(file.members["config.json"]);
    std::int64_t past_end = -1;
    with_replaced(good, past_end, {});
    for (int trial = 0; trial < 60; ++trial) {
      std::int64_t place = static_cast<std::int64_t>(random()) % (-1 - past_end);
      file.members["config.json"] = to_json(with_replaced(good, place, wrong[random() % std::size(wrong)]));
      try {
        load_model(file.write());
      } catch (const InvalidInput&) {
        ++refusals;
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what() << " in " << name << ", trial " << trial;
      }
    }
  }
  EXPECT_GT(refusals, 50);
}

TEST(Container, SaysWhatTheFileIs) {
  const ScratchFolder folder;
  const std::string good = contents(fixture("regression.keras"));
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  EXPECT_TRUE(refused(folder.put("m.keras", ""), "m.keras: the file is empty"));
  EXPECT_TRUE(refused(folder.put("m.keras", good.substr(0, good.size() / 2)), "truncated"));
  EXPECT_TRUE(refused(folder.put("m.keras", flipped), "CRC"));
  EXPECT_TRUE(refused(folder.put("m.keras", "version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"));
  EXPECT_TRUE(refused(fixture("regression.weights.h5"), "weights only"));
  EXPECT_TRUE(
      refused(EditedFile().replace("\"Sequential\"", "\"MyNet\"").write(), "'MyNet' is a Python class"));

  EditedFile file;
  file.members.erase("model.weights.h5");
  EXPECT_TRUE(refused(file.write(), "model.weights.h5: the archive does not hold it"));
  file.members["metadata.json"] = R"({"keras_version": "1.2.2"})";
  EXPECT_TRUE(refused(file.write(), "from Keras 2.0 on"));
}

}  // namespace
}  // namespace octavo::testing
