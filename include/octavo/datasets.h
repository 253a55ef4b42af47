#pragma once

// The datasets that come with Keras, with the rows that its `load_data` gives, in the same order.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo::datasets {

/// A file is looked for in `folder`, in Keras's and the system's folders of datasets, and in Octavo's cache.
/// Failing those it is downloaded. Wherever it comes from, its checksum is verified.
struct Source {
  /// If it is given, downloads go here instead of to the cache.
  std::filesystem::path folder{};
  /// Where downloads come from. By default that is OCTAVO_DATASETS_URL if it is set, else Keras's server.
  std::string base_url{};
  /// Whether a download shows its progress on stderr.
  bool verbose = true;
};

/// uint8 images of shape (rows, 28, 28), from 0 to 255, and uint8 labels from 0 to 9.
struct Images {
  Tensor x_train, y_train, x_test, y_test;
};

/// `source.folder` may hold the four original IDX files instead of Keras's mnist.npz.
Images mnist(const Source& source = {});
Images fashion_mnist(const Source& source = {});

struct ImdbOptions {
  /// Ids from `skip_top` up to, but not including, `num_words` are kept.
  std::int64_t num_words = none;
  std::int64_t skip_top = 0;
  /// Reviews of this length or more are left out, as in Keras. They are not cut.
  std::int64_t maxlen = none;
  std::uint32_t seed = 113;
  /// Put before each review, unless it is `none`.
  std::int32_t start_char = 1;
  /// Stands for an id that is not kept. With `none`, such ids are dropped.
  std::int32_t oov_char = 2;
  /// Added to each word's rank to make its id.
  std::int32_t index_from = 3;
  Source source{};
};

/// Each review is an int32 vector of its own length: see `pad_sequences`. The int32 labels are 1 for a
/// positive review and 0 for a negative one.
struct Reviews {
  Tensors x_train;
  Tensor y_train;
  Tensors x_test;
  Tensor y_test;
};

Reviews imdb(const ImdbOptions& options = {});
/// Each word's rank by frequency, from 1.
std::map<std::string, std::int32_t> imdb_word_index(const Source& source = {});

}  // namespace octavo::datasets
#pragma GCC visibility pop
