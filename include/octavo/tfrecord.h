#pragma once

// TensorFlow's record files, and the tf.Example messages in them.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "octavo/file_datasets.h"

namespace octavo::detail {
class TFRecordShards;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

/// Each record as a string scalar, with both checksums verified. The content tells whether a file is plain,
/// gzip or zlib.
Dataset tfrecord_dataset(const Files& files);

/// What to take from a tf.Example.
struct Feature {
  std::string name;
  /// Lists of floats give float32. Lists of integers give any numeric type, and a value that does not fit is
  /// refused. Lists of bytes give strings.
  DType dtype = float32;
  /// One size may be `none`, for a feature of variable length, which is empty where it is missing.
  Shape shape{};
  /// For a missing feature of fixed length: a scalar or the whole value. Without it, the record is refused.
  Tensor default_value{};
  /// The feature is one string that holds the elements' little-endian bytes, as for tf.io.decode_raw.
  bool raw = false;
};

/// One tensor for each feature, from a string scalar or from a batch of them. In a batch, features of
/// variable length are padded at the end to the longest.
Tensors parse_example(const Tensor& serialized, const std::vector<Feature>& features);
/// `tfrecord_dataset` and then `parse_example`, but faster.
Dataset example_dataset(const Files& files, const std::vector<Feature>& features);
/// The features that the first records have, sorted by name.
std::vector<RecordField> example_fields(const Files& files);

/// Floats, integers and strings become lists of those, without their shapes.
std::string serialize_example(const std::vector<std::pair<std::string, Tensor>>& features);

struct TFRecordOptions {
  std::string compression{};  ///< "gzip" or "zlib"
  /// If not zero, a new file is begun after about this many bytes, and "data.tfrecord" stands for
  /// "data-00000-of-00012.tfrecord" and so on. About 100 MB suits most uses.
  std::int64_t shard_bytes = 0;
};

/// No file appears under its name until `close`; without that call, nothing is left behind.
class TFRecordWriter {
 public:
  explicit TFRecordWriter(const std::filesystem::path& path, const TFRecordOptions& options = {});
  TFRecordWriter(TFRecordWriter&&) noexcept;
  TFRecordWriter& operator=(TFRecordWriter&&) noexcept;
  ~TFRecordWriter();

  void write(std::string_view record);
  /// Returns the files.
  std::vector<std::filesystem::path> close();

 private:
  std::unique_ptr<detail::TFRecordShards> shards_;
};

}  // namespace octavo
#pragma GCC visibility pop
