#include "octavo/folders.h"

#include "data/images/samples.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using Names = std::vector<std::string>;
using Labels = std::vector<std::int32_t>;

class Folders : public ::testing::Test {
 protected:
  void add(const Names& names, const std::string& bytes = "") const {
    for (const std::string& name : names) {
      std::filesystem::create_directories((scratch / ("data/" + name)).parent_path());
      if (!name.ends_with('/')) scratch.put("data/" + name, bytes);
    }
  }
  Names inside(Names paths) const {
    for (std::string& path : paths) path.erase(0, root.size() + 1);
    return paths;
  }

  ScratchFolder scratch;
  std::string root = scratch / "data";
};

TEST_F(Folders, ClassesAreTheSortedSubfolders) {
  add({"dog/b.JPG", "dog/young/a.jpeg", "cat/c.png", "Zebra/d.png", "cow/", "ant/notes.md"});
  for (const std::string& folder : {root, root + "/"}) {
    const FolderFiles files = find_images(folder);
    EXPECT_EQ(files.class_names, (Names{"Zebra", "ant", "cat", "cow", "dog"}));
    EXPECT_EQ(inside(files.paths), (Names{"Zebra/d.png", "cat/c.png", "dog/b.JPG", "dog/young/a.jpeg"}));
    EXPECT_EQ(files.labels, (Labels{0, 2, 4, 4}));
  }
}

TEST_F(Folders, HiddenAndLooseFilesAreStrays) {
  add({"cat/a.png", "cat/._a.png", "cat/.ipynb_checkpoints/a.png", "cat/Thumbs.db", ".DS_Store", "loose.png",
       ".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png"});
  const FolderFiles files = find_images(root);
  EXPECT_EQ(files.class_names, Names{"cat"});
  EXPECT_EQ(inside(files.paths), Names{"cat/a.png"});
  EXPECT_EQ(files.strays, 7);

  const FolderFiles all = find_images(root, {.labelled = false});
  EXPECT_EQ(inside(all.paths), (Names{"cat/a.png", "loose.png"}));
  EXPECT_TRUE(all.class_names.empty());
  EXPECT_EQ(all.strays, 6);
  EXPECT_EQ(all.paths_and_labels().iterator().next()->size(), 1);
}

TEST_F(Folders, GivenClassesFixTheLabels) {
  add({"cat/a.png", "dog/b.png"});
  EXPECT_EQ(find_images(root, {.class_names = {"dog", "bird", "cat"}}).labels, (Labels{2, 0}));
  EXPECT_TRUE(refuses(
      [&] {
        find_images(root, {.class_names = {"cat", "bird"}});
      },
      "'dog' is not among the classes (cat, bird)"));
  EXPECT_TRUE(refuses([&] { find_images(root, {.class_names = {"cat", "dog", "cat"}}); }, "'cat' twice"));
}

TEST_F(Folders, SayWhatIsMissing) {
  EXPECT_TRUE(refuses([&] { find_images(root); }, root));
  add({"cat/a.webp"});
  EXPECT_TRUE(refuses([&] { find_images(root); }, "no images (.png, .jpg, .jpeg, .bmp, .gif)"));
  add({"a.png"});
  EXPECT_TRUE(refuses([&] { find_images(root); }, "no subfolders with images"));
}

TEST_F(Folders, SplitsAreNotClasses) {
  add({"train/pos/a.txt", "train/neg/b.txt", "train/urls.txt", "test/pos/c.txt"});
  EXPECT_TRUE(refuses([&] { find_texts(root); }, "such as " + root + "/train"));
  EXPECT_TRUE(refuses([&] { find_texts(root, {.class_names = {"neg", "pos"}}); }, "splits of the data"));
  EXPECT_EQ(find_texts(root + "/train").class_names, (Names{"neg", "pos"}));
  EXPECT_EQ(find_texts(root, {.class_names = {"train", "test"}}).labels, (Labels{1, 0, 0, 0}));
}

TEST_F(Folders, TrainMayBeAClass) {
  add({"train/steam/a.png", "bus/b.png"});
  EXPECT_EQ(find_images(root).class_names, (Names{"bus", "train"}));
}

TEST_F(Folders, ImagesLoadInOrderByTheirContent) {
  const Names samples{"color.jpg", "rgba.png"};
  for (int i = 100; i < 300; ++i) add({std::to_string(i) + "/named.png"}, image_file(samples[i % 2]));
  const Tensors expected{image_answer("color.jpg-8x4"), image_answer("rgba.png-8x4")};
  DatasetIterator images = load_images(find_images(root).paths_and_labels(), {.size = {8, 4}}).iterator();
  for (int i = 0; i < 200; ++i) {
    const Tensors element = images.next().value();
    EXPECT_TRUE(close(element[0], expected[i % 2], 1e-6));
    EXPECT_EQ(element[1].item<std::int32_t>(), i);
  }
  EXPECT_FALSE(images.next());
}

TEST_F(Folders, ABrokenImageIsNamedOrSkipped) {
  add({"cat/a.jpg"}, image_file("color.jpg").substr(0, 200));
  add({"cat/b.jpg"}, image_file("color.jpg"));
  const Dataset paths = find_images(root).paths_and_labels(), images = load_images(paths);
  EXPECT_TRUE(refuses([&] { images.iterator().next(); }, "cat/a.jpg: broken JPEG image: the file is cut"));
  EXPECT_TRUE(refuses([&] { load_images(paths.batch(2)).iterator().next(); }, "batch them afterwards"));

  const SkipCounter skipped;
  EXPECT_TRUE(close(images.ignore_errors(skipped).iterator().next()->at(0), image_answer("color.jpg-3"), 0));
  EXPECT_EQ(skipped.count(), 1);
}

TEST_F(Folders, TextsLoseOnlyTheirByteOrderMark) {
  const std::string marked = "\xef\xbb\xbfgood\r\n";
  add({"pos/a.txt"}, marked);
  add({"pos/b.TXT"}, "");
  DatasetIterator texts = load_texts(find_texts(root).paths_and_labels()).iterator();
  EXPECT_EQ(texts.next()->at(0).as_string(), "good\r\n");
  EXPECT_EQ(texts.next()->at(0).as_string(), "");
  EXPECT_EQ(read_file(Tensor::from_string(root + "/pos/a.txt")).as_string(), marked);
}

}  // namespace
}  // namespace octavo::testing
