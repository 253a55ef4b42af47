#include <algorithm>

#include "data/images/samples.h"
#include "octavo/data_files.h"
#include "octavo/layers.h"
#include "preprocess/input_step.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using Pixels = std::vector<float>;

/// A grey image of two rows of two pixels.
std::string bitmap(const std::array<int, 4>& greys) {
  std::string bytes = "BM";
  for (const std::int32_t number : {70, 0, 54, 40, 2, -2, 24 << 16 | 1, 0, 0, 0, 0, 0, 0})
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  for (int i = 0; i < 4; ++i)
    bytes += std::string(3, static_cast<char>(greys[i])) + std::string(i % 2 * 2, 0);
  return bytes;
}

/// Its outputs have the size of its inputs.
Model pixel_model(std::int64_t channels, const std::string& loss, const Shape& input = {2, 2, 1}) {
  Sequential model{Input(input), Conv2D(channels, 1)};
  model.compile({.optimizer = "sgd", .loss = loss});
  return model;
}

class ImageData : public ::testing::Test {
 protected:
  std::filesystem::path put(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories((folder / name).parent_path());
    return folder.put(name, bytes);
  }
  /// A table of one image and its target.
  std::filesystem::path paired_with(const std::string& target) const {
    put("in.bmp", bitmap({10, 20, 30, 40}));
    put("out.png", target);
    return put("pair.csv", "image,mask\nin.bmp,out.png\n");
  }
  Pixels target_for(const Model& model, const std::array<int, 4>& greys,
                    const DataOptions& options = {}) const {
    return load_data(model, paired_with(bitmap(greys)), options).y[0].to_vector();
  }

  ScratchFolder folder;
  Sequential regressor{Input({2, 2, 1}), Flatten(), Dense(1)};
  const std::string sparse = "sparse_categorical_crossentropy", binary = "binary_crossentropy";
};

TEST_F(ImageData, ATablesPathsStartInItsFolder) {
  put("set/all/a.png", bitmap({1, 2, 3, 4}));
  put("set/all/b.PNG", bitmap({5, 6, 7, 8}));
  const auto far = put("c.bmp", bitmap({9, 9, 9, 9}));
  const auto table = put("set/t.csv", "id,note,file,label\n1,x,all/a.png,0.5\n2,y, all\\b.PNG,1.5\n3,z," +
                                          far.string() + ",2\n");
  const Data data = load_data(regressor, table);
  EXPECT_EQ(data.x[0].to_vector(), (Pixels{1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9}));
  EXPECT_EQ(data.y[0].to_vector(), (Pixels{0.5, 1.5, 2}));
  // The model then predicts from a folder, or from a table that calls the column otherwise.
  EXPECT_EQ(load_data(regressor, folder / "set/all", {.inputs_only = true}).x[0].dim(0), 2);
  const auto other = put("set/new.csv", "note,path\nx,all/a.png\n");
  EXPECT_EQ(load_data(regressor, other, {.inputs_only = true, .features = "path"}).x[0].to_vector(),
            (Pixels{1, 2, 3, 4}));
}

TEST_F(ImageData, BareIdsAreFoundInTheImageFolder) {
  put("train/007.JPEG", bitmap({1, 2, 3, 4}));
  const auto table = put("t.csv", "id,label\n007,1\n");
  EXPECT_TRUE(refuses([&] { load_data(regressor, table); }, "--image-folder"));
  const Data data = load_data(regressor, table, {.source = {.image_folder = folder / "train"}});
  EXPECT_EQ(data.x[0].to_vector(), (Pixels{1, 2, 3, 4}));
}

TEST_F(ImageData, BadPathsNameTheirLineAndCanBeSkipped) {
  put("a.bmp", bitmap({1, 2, 3, 4}));
  put("b.bmp", "no image");
  for (const auto& [cell, words] : {std::pair{"gone.bmp", "line 3: there is no image 'gone.bmp'"},
                                    {"b.bmp", "b.bmp: it is not a PNG"},
                                    {"", "line 3: the image's path is empty"},
                                    {"http://127.0.0.1:1/a.png", "is not fetched"}}) {
    const auto table = put("t.csv", std::string("file,label\na.bmp,1\n") + cell + ",2\n");
    EXPECT_TRUE(refuses([&] { load_data(regressor, table); }, words));
    EXPECT_EQ(load_data(regressor, table, {.source = {.skip_bad_records = true}}).y[0].to_vector(),
              Pixels{1});
  }
}

TEST_F(ImageData, APathThatSeveralTablesFoldersHaveIsRefused) {
  for (const std::string run : {"a", "b"}) {
    put(run + "/0.bmp", bitmap({1, 2, 3, 4}));
    put(run + "/t.csv", "file,label\n0.bmp,1\n");
  }
  EXPECT_TRUE(refuses([&] { load_data(regressor, folder / "*/t.csv"); }, "'0.bmp' may mean any of"));
}

TEST_F(ImageData, ImagesAndNumbersFindTheirInputs) {
  put("a.bmp", bitmap({1, 2, 3, 4}));
  const Input numbers({2}), photo({2, 2, 1});
  const Model model({numbers, photo}, Dense(1)(Concatenate()({numbers, Flatten()(photo)})));
  const Data data = load_data(model, put("t.csv", "age,file,size,label\n30,a.bmp,7,1\n"));
  EXPECT_EQ(data.x[0].to_vector(), (Pixels{30, 7}));
  EXPECT_EQ(data.x[1].to_vector(), (Pixels{1, 2, 3, 4}));
}

TEST_F(ImageData, TargetImagesAreScaledAsTheInputsAre) {
  const Model model = pixel_model(1, "mse");
  EXPECT_EQ(target_for(model, {2, 4, 6, 200}), (Pixels{2, 4, 6, 200}));
  EXPECT_EQ(target_for(model, {2, 4, 6, 200}, {.scale = 0.5}), (Pixels{1, 2, 3, 100}));
  EXPECT_EQ(target_for(model, {2, 4, 6, 200}, {.split = Split::test}), (Pixels{1, 2, 3, 100}));
  EXPECT_TRUE(close(floats(target_for(pixel_model(1, binary), {0, 51, 102, 255})), floats({0, 0.2, 0.4, 1})));
}

TEST_F(ImageData, ImagesAreNoTargetsForALoneNumber) {
  EXPECT_TRUE(refuses([&] { target_for(regressor, {1, 2, 3, 4}); }, "'mask' holds images, but"));
}

TEST_F(ImageData, AMaskIsNeverTakenForTheInput) {
  paired_with(bitmap({0, 1, 1, 0}));
  EXPECT_TRUE(
      refuses([&] { load_data(regressor, put("t.csv", "a,b,label\nin.bmp,out.png,1\n")); }, "from: a, b"));
  const Data data = load_data(pixel_model(2, sparse), put("t.csv", "id,mask\nin,out.png\n"));
  EXPECT_EQ(data.x[0].to_vector(), (Pixels{10, 20, 30, 40}));
}

TEST_F(ImageData, AnAutoencoderRemembersThatItsTargetsAreItsInputs) {
  const auto table = paired_with(bitmap({0, 0, 0, 0}));
  Sequential model{Input({4}), Dense(4)};
  load_data(model, table, {.label = "image", .features = "image", .scale = 0.5});
  const Data data = load_data(model, table, {.split = Split::test});
  EXPECT_TRUE(close({data.x[0], data.y[0]}, Tensors(2, floats({5, 10, 15, 20}, {1, 4})), 0));
}

TEST_F(ImageData, MasksAreResizedToTheOutputAndNeverScaled) {
  Sequential model{Input({none, none, 3}), MaxPooling2D(2), Conv2D(4, 1)};
  model.compile({.optimizer = "sgd", .loss = sparse});
  const Data data =
      load_data(model, paired_with(image_file("mask_palette.png")), {.scale = 0.5, .image_size = {6, 8}});
  EXPECT_EQ(data.y[0].shape(), (Shape{1, 3, 4}));
  EXPECT_EQ(data.y[0].to_vector(), image_answer("ids-3x4").to_vector());
}

TEST_F(ImageData, MasksTakeTheFormOfTheLoss) {
  EXPECT_EQ(target_for(pixel_model(3, "categorical_crossentropy"), {0, 2, 1, 0}),
            (Pixels{1, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 0}));
  EXPECT_EQ(target_for(pixel_model(2, sparse), {0, 255, 255, 0}), (Pixels{0, 1, 1, 0}));
  for (const int object : {1, 255}) {
    for (const std::string& loss : {binary, std::string("dice")})
      EXPECT_EQ(target_for(pixel_model(1, loss), {0, object, 0, 0}, {.scale = 0.5}), (Pixels{0, 1, 0, 0}));
  }
}

TEST_F(ImageData, AMaskOfOneColourIsItsAlpha) {
  for (const std::uint32_t color : {0U, 0xffffffU}) {
    std::string bytes = "BM";
    const std::uint32_t opaque = 0xff000000;
    for (const std::uint32_t number : {86U,
                                       0U,
                                       70U,
                                       56U,
                                       2U,
                                       -2U,
                                       32U << 16 | 1,
                                       3U,
                                       0U,
                                       0U,
                                       0U,
                                       0U,
                                       0U,  // header
                                       0xff0000U,
                                       0xff00U,
                                       0xffU,
                                       opaque,  // channels
                                       color,
                                       color | opaque,
                                       color | opaque,
                                       color})
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    EXPECT_EQ(load_data(pixel_model(2, sparse), paired_with(bytes)).y[0].to_vector(), (Pixels{0, 1, 1, 0}));
  }
}

TEST_F(ImageData, MasksThatCountFromOneKeepDoingSo) {
  const Model model = pixel_model(3, sparse);
  EXPECT_EQ(target_for(model, {1, 2, 3, 3}), (Pixels{0, 1, 2, 2}));
  EXPECT_EQ(target_for(model, {1, 2, 2, 2}, {.split = Split::test}), (Pixels{0, 1, 1, 1}));
  EXPECT_EQ(target_for(model, {0, 2, 2, 2}), (Pixels{0, 2, 2, 2}));
}

TEST_F(ImageData, MasksWithOtherValuesAreRefusedUnlessIgnored) {
  EXPECT_TRUE(refuses(
      [&] {
        target_for(pixel_model(3, sparse), {0, 1, 7, 0});
      },
      "out.png: the mask has the value 7"));
  EXPECT_TRUE(refuses([&] { target_for(pixel_model(1, binary), {0, 1, 2, 0}); }, "a channel for each class"));
  EXPECT_TRUE(refuses([&] { load_data(pixel_model(3, sparse), paired_with(image_file("rgb.png"))); },
                      "the colour #"));
  Model model = pixel_model(3, sparse);
  EXPECT_TRUE(refuses([&] { target_for(model, {0, 1, 255, 2}); }, "ignore_class=255"));
  model.compile({.optimizer = "sgd", .loss = SparseCategoricalCrossentropy({.ignore_class = 255})});
  EXPECT_EQ(target_for(model, {0, 1, 255, 2}), (Pixels{0, 1, 255, 2}));
}

/// Each image is as grey as its number, and so is its mask.
class ImageFolders : public ImageData {
 protected:
  ImageFolders() {
    for (const int i : {0, 1, 2, 10, 11}) {
      put("set/images/im_" + std::to_string(i) + ".JPG", bitmap({i, i, i, i}));
      put("set/masks/im_" + std::to_string(i) + (i < 2 ? ".png" : "_mask.gif"), bitmap({i, i, i, i}));
    }
  }
  static void expect_pairs(const Data& data, std::int64_t count = 5) {
    EXPECT_EQ(data.x[0].dim(0), count);
    EXPECT_EQ(data.y[0].to_vector(), data.x[0].to_vector());
  }

  const std::filesystem::path set = folder / "set", images = set / "images", masks = set / "masks";
};

TEST_F(ImageFolders, ArePairedByName) {
  expect_pairs(load_data(pixel_model(12, sparse), images, {.targets = masks}));
  expect_pairs(load_data(pixel_model(12, sparse), set));
  put("set/notes/a.png", bitmap({0, 0, 0, 0}));
  const Model model = pixel_model(12, sparse);
  expect_pairs(load_data(model, set, {.label = "Masks", .features = "images"}));
  const Data inputs = load_data(model, set, {.inputs_only = true});
  EXPECT_EQ(inputs.x[0].dim(0), 5);
  EXPECT_EQ(describe_predictions(model, {inputs.x[0]}, inputs)[0].second.strings()[1], images / "im_1.JPG");
}

TEST_F(ImageFolders, NeedOneTargetForEachImage) {
  const Model model = pixel_model(12, sparse);
  put("set/images/im_3.bmp", bitmap({3, 3, 3, 3}));
  put("set/masks/im_3_2.png", bitmap({7, 7, 7, 7}));
  EXPECT_TRUE(refuses([&] { load_data(model, set); }, "im_3.bmp: " + masks.string() + " has no image"));
  expect_pairs(load_data(model, set, {.source = {.skip_bad_records = true}}));
  for (const char* name : {"set/masks/im_3_a.png", "set/masks/im_3_b.png"}) put(name, bitmap({3, 3, 3, 3}));
  EXPECT_TRUE(refuses([&] { load_data(model, set); }, "it could go with any of"));
  EXPECT_TRUE(refuses([&] { load_data(model, images, {.targets = images}); }, "cannot hold both"));
}

TEST_F(ImageFolders, AreTheirOwnTargetsOnlyIfTold) {
  const Model model = pixel_model(1, "mse");
  EXPECT_TRUE(refuses([&] { load_data(model, images); }, "--label image"));
  expect_pairs(load_data(model, images, {.label = "image"}));
  expect_pairs(load_data(model, masks, {.split = Split::test}));
}

TEST_F(ImageData, RecordsHoldEncodedMasks) {
  TFRecordWriter writer(folder / "d.tfrecord");
  writer.write(serialize_example({{"photo", Tensor::from_string(bitmap({5, 6, 7, 8}))},
                                  {"name", Tensor::from_string("a.bmp")},
                                  {"mask", Tensor::from_string(bitmap({0, 2, 1, 0}))}}));
  const Data data = load_data(pixel_model(3, sparse), writer.close()[0]);
  EXPECT_EQ(data.x[0].to_vector(), (Pixels{5, 6, 7, 8}));
  EXPECT_EQ(data.y[0].to_vector(), (Pixels{0, 2, 1, 0}));
}

TEST_F(ImageData, SerializedTensorsAreInputsAndTargets) {
  const auto records = fixture("records/tensors.tfrecord");
  const Data data =
      load_data(pixel_model(1, "mse", {2, 3, 1}), records, {.label = "float64", .features = "uint8"});
  const Pixels values{0, 1, 2, 3, 4, 5, 10, 11, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25};
  EXPECT_EQ(data.x[0].to_vector(), values);
  EXPECT_TRUE(close(data.y[0], floats(values, {3, 2, 3, 1}), 0));
  EXPECT_TRUE(refuses(
      [&] {
        load_data(Sequential{Input({3, 2}), Flatten(), Dense(1)}, records, {.features = "int8"});
      },
      "it has shape (2, 3) where (3, 2) is needed"));
}

TEST(InputStep, HandsOnStringsAsTheyWereTyped) {
  const FieldStep step = input_step({"strings", {"a", "b"}, {2}});
  const Tensor row = step(Tensor::from_strings({"007", " Red, kite"}));
  EXPECT_TRUE(std::ranges::equal(row.strings(), std::array{"007", " Red, kite"}));
  EXPECT_EQ(step(Tensor(std::vector<std::int32_t>{12, -3}, {2})).strings()[1], "-3");
  EXPECT_TRUE(refuses([&] { step(Tensor::from_strings({"a", "\xe9"})); }, "not UTF-8"));
  EXPECT_TRUE(refuses([&] { step(Tensor::from_string("a")); }, "1 values where shape (2"));
}

}  // namespace
}  // namespace octavo::testing
