// What an .h5 model can hold that a .keras file cannot.

#include <gtest/gtest.h>
#include <hdf5.h>

#include "keras/hdf5_file.h"
#include "octavo/model.h"
#include "support/files.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

constexpr const char* layer = "model_weights/dense";
constexpr const char* kernel = "model_weights/dense/dense/kernel:0";

::testing::AssertionResult refused_after(const std::function<void(hid_t)>& edit, const std::string& words) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.put("m.h5", contents(fixture("legacy/standalone.h5")));
  edit(Hdf5Id(H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)));
  return refuses([&] { load_model(path); }, words);
}

void replace_attribute(hid_t file, const char* group, const char* name, hid_t type, hsize_t count,
                       const void* values) {
  H5Adelete_by_name(file, group, name, H5P_DEFAULT);
  const Hdf5Id space(H5Screate_simple(1, &count, nullptr));
  H5Awrite(Hdf5Id(H5Acreate_by_name(file, group, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)),
           type, values);
}

::testing::AssertionResult refused_with(const char* group, const char* name, std::vector<const char*> texts,
                                        const std::string& words) {
  const Hdf5Id type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, H5T_VARIABLE);
  return refused_after(
      [&](hid_t file) { replace_attribute(file, group, name, type, texts.size(), texts.data()); }, words);
}

TEST(HostileH5, NeverLeavesTheFile) {
  const std::string other = fixture("legacy/standalone.h5");
  const auto link = [&](hid_t file) {
    H5Ldelete(file, layer, H5P_DEFAULT);
    H5Lcreate_external(other.c_str(), layer, file, layer, H5P_DEFAULT, H5P_DEFAULT);
  };
  EXPECT_TRUE(refused_after(link, "HDF5 link"));
  for (const char* array : {kernel, "optimizer_weights/Adam/dense/kernel/m:0"}) {
    const auto external = [&](hid_t file) {
      const hsize_t sizes[] = {2, 3};
      const Hdf5Id creation(H5Pcreate(H5P_DATASET_CREATE)), space(H5Screate_simple(2, sizes, nullptr));
      H5Pset_external(creation, other.c_str(), 0, 24);
      H5Ldelete(file, array, H5P_DEFAULT);
      const Hdf5Id made(H5Dcreate2(file, array, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    };
    EXPECT_TRUE(refused_after(external, "external storage"));
  }
}

TEST(HostileH5, AttributesAreChecked) {
  const std::string deep(1000, '[');
  EXPECT_TRUE(refused_with(".", "model_config", {deep.c_str()}, "nested more than 128 deep"));
  EXPECT_TRUE(refused_with(".", "model_config", {"{}", "{}"}, "has 2 texts"));
  EXPECT_TRUE(refused_with(".", "keras_version", {"1.2.2"}, "from Keras 2.0 on"));
  EXPECT_TRUE(refused_with("model_weights", "layer_names", {"ghost"}, "'ghost'"));
  EXPECT_TRUE(refused_with("model_weights", "layer_names", {"dense", "dense"}, "twice"));
  EXPECT_TRUE(refused_with(layer, "weight_names", {"../lstm", "dense/bias:0"}, "have no"));
  const int number = 7;
  EXPECT_TRUE(refused_after(
      [&](hid_t file) { replace_attribute(file, layer, "weight_names", H5T_NATIVE_INT, 1, &number); },
      "does not hold text"));
}

TEST(HostileH5, ATextsLengthIsCheckedBeforeItIsRead) {
  const std::filesystem::path source = fixture("legacy/convnet.h5");
  const auto length = static_cast<std::uint32_t>(Hdf5Reader(source).text("", "model_config").size());
  std::string bytes = contents(source);
  const std::size_t at =
      bytes.find(std::string(reinterpret_cast<const char*>(&length), 4), bytes.find("model_config"));
  bytes.at(at + 3) = '\xf0';
  const ScratchFolder folder;
  EXPECT_TRUE(
      refuses([&] { load_model(folder.put("m.h5", bytes)); }, "attribute 'model_config': it claims 3.75 GB"));
}

TEST(HostileH5, OneArrayCannotStandForMany) {
  const ScratchFolder folder;
  Hdf5Writer writer(folder / "w.h5");
  writer.write("big", normal_tensor({100, 100}, 1));
  writer.close();
  const Hdf5Reader file(folder / "w.h5");
  file.require_stored_apart({"big"});
  EXPECT_TRUE(refuses([&] { file.require_stored_apart({"big", "big"}); }, "the same bytes"));
}

}  // namespace
}  // namespace octavo::testing
