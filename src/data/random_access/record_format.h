#pragma once

// What an index needs to know of a kind of file.

#include <string_view>

#include "data/stage.h"
#include "io/input_stream.h"

namespace octavo::detail {

/// A record that has been found, but not parsed.
struct StoredRecord {
  /// The bytes at `offset` in the stream.
  static StoredRecord at(const InputStream& input, std::int64_t offset, std::string_view bytes,
                         std::int64_t number) {
    return {bytes, input.is_as_stored() ? offset : none, number};
  }

  std::string_view bytes;
  std::int64_t offset = none;  // in the file, or `none` if that is compressed or decoded
  std::int64_t number = 0;     // of its Origin
};

class RecordFormat {
 public:
  /// Gives a file's records in turn, each valid until the next. It goes on after a BadRecord.
  using Scanner = std::function<std::optional<StoredRecord>()>;
  /// `file` counts the files in the order in which they were scanned. For one thread at a time.
  using Parser = std::function<Element(std::string_view bytes, std::size_t file, Origin origin)>;

  virtual ~RecordFormat() = default;
  virtual const char* unit() const = 0;
  /// Each file is scanned to its end before the next, and all before any is parsed.
  virtual Scanner scan(const std::string& path) = 0;
  virtual Parser parser() const = 0;
};

}  // namespace octavo::detail
