#pragma once

// Datasets of the lines, records or rows of plain files.
//
// Wherever a dataset takes `Files`, each is a path or a pattern with *, ? and [...], on this machine or under
// gs://; or else one https:// address. Matches are read in sorted order, and a pattern without any is
// refused.

#include <cstdint>
#include <filesystem>
#include <string>

#include "octavo/dataset.h"

#pragma GCC visibility push(default)
namespace octavo {

using Files = OneOrMore<std::string>;

/// A named part of a file's records.
struct RecordField {
  std::string name;
  DType dtype = float32;
  Shape shape{};  ///< `none` where records differ

  bool operator==(const RecordField&) const = default;
};

/// Each line, without its ending, as a string scalar. The files may be gzipped.
Dataset text_line_dataset(const Files& files);

struct FixedLengthOptions {
  std::int64_t header_bytes = 0;
  std::int64_t footer_bytes = 0;
};
/// Each record as uint8 of shape (record_bytes,). The files may be gzipped if their names end in .gz.
Dataset fixed_length_record_dataset(const Files& files, std::int64_t record_bytes,
                                    const FixedLengthOptions& options = {});

/// The rows of .npy files side by side, in order. The files are mapped into memory, not loaded, and rows are
/// converted as by `load_array`.
Dataset npy_dataset(const OneOrMore<std::filesystem::path>& paths);

}  // namespace octavo
#pragma GCC visibility pop
