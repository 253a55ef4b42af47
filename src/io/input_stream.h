#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/storage.h"

struct z_stream_s;

namespace octavo {

inline bool starts_as_gzip(std::string_view start) { return start.starts_with("\x1f\x8b"); }

/// A file's bytes from first to last, through a buffer that callers look into.
class InputStream {
 public:
  explicit InputStream(std::string path);
  /// Inflates the file if it is gzipped.
  static InputStream maybe_gzipped(std::string path);
  /// The same for text, which is given as UTF-8. With no `encoding`, it is that already.
  static InputStream of_text(std::string path, const std::string& encoding);

  /// A stream without a file, which holds what `refill` gives it.
  static InputStream in_memory() { return {}; }
  void refill(std::string_view bytes);

  /// From here on, gives what the rest of the file inflates to, as gzip or zlib data.
  void inflate();

  /// At least `count` bytes unless the file ends first, and often more. They stay valid until the next
  /// `peek`. Damaged compressed data is a BadRecord, once the bytes before it are used up; the file then
  /// ends.
  std::string_view peek(std::int64_t count) {
    if (end_ - begin_ < count) fill(count);
    return {buffer_.data() + begin_, buffer_.data() + end_};
  }
  /// Drops bytes that `peek` gave.
  void consume(std::int64_t count) {
    begin_ += count;
    offset_ += count;
  }

  /// How many bytes have been consumed.
  std::int64_t offset() const { return offset_; }
  const std::string& path() const { return path_; }
  /// Whether the bytes are the file's own. Otherwise `offset` is no place in it.
  bool is_as_stored() const { return inflater_ == nullptr && !is_decoded_; }

 private:
  InputStream() = default;
  void fill(std::int64_t count);
  std::int64_t read_stored(std::span<char> to);
  std::int64_t read_inflated(std::span<char> to);

  std::string path_;
  std::unique_ptr<InputFile> file_;
  std::int64_t piece_ = 0;  // how much is asked of the file at once
  std::int64_t file_offset_ = 0, offset_ = 0, begin_ = 0, end_ = 0;
  std::string buffer_;
  std::vector<char> compressed_;
  std::shared_ptr<z_stream_s> inflater_;
  bool between_members_ = false, ended_ = false, is_decoded_ = false;
  std::string damage_;  // found, and not yet reported
};

}  // namespace octavo
