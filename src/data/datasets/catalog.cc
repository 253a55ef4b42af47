#include "data/datasets/catalog.h"

namespace octavo::datasets {
namespace {

Catalog published() {
  // clang-format off
  return {
      .sha256 = {
          {"mnist.npz", "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"},
          {"mnist/train-images-idx3-ubyte.gz",
           "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"},
          {"mnist/train-labels-idx1-ubyte.gz",
           "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"},
          {"mnist/t10k-images-idx3-ubyte.gz",
           "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"},
          {"mnist/t10k-labels-idx1-ubyte.gz",
           "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"},
          {"fashion-mnist/train-images-idx3-ubyte.gz",
           "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"},
          {"fashion-mnist/train-labels-idx1-ubyte.gz",
           "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
          {"fashion-mnist/t10k-images-idx3-ubyte.gz",
           "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"},
          {"fashion-mnist/t10k-labels-idx1-ubyte.gz",
           "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"},
          {"imdb.npz", "69664113be75683a8fe16e3ed0ab59fda8886cb3cd7ada244f7d9544e4676b9f"},
          {"imdb_word_index.json", "027313fe9a320280f3bf0fac5baf58c4a683cf39a7ed9c3d3d3912bde4284cf6"}},
      .base_url = "https://storage.googleapis.com/tensorflow/tf-keras-datasets",
      .system_folder = "/usr/share/datasets"};
  // clang-format on
}

}  // namespace

Images mnist(const Source& source) { return read_mnist(published(), source); }
Images fashion_mnist(const Source& source) { return read_fashion_mnist(published(), source); }
Reviews imdb(const ImdbOptions& options) { return read_imdb(published(), options); }

std::map<std::string, std::int32_t> imdb_word_index(const Source& source) {
  return read_imdb_word_index(published(), source);
}

}  // namespace octavo::datasets
