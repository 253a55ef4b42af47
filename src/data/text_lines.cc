#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "data/file_stream.h"
#include "data/random_access/formats.h"
#include "io/input_stream.h"
#include "octavo/file_datasets.h"

namespace octavo {

using namespace detail;

namespace {

constexpr std::size_t most_line_bytes = 64 << 20;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// Where line feeds are the rule, a stray carriage return is part of its line.
bool ends_lines_in_returns(std::string_view start) {
  std::int64_t lone_returns = 0;
  for (std::size_t i = 0; i < start.size(); ++i)
    lone_returns += start[i] == '\r' && !start.substr(i).starts_with("\r\n");
  return lone_returns > std::ranges::count(start, '\n');
}

class Lines {
 public:
  Lines(const std::string& path, const std::string& encoding)
      : input_(InputStream::of_text(path, encoding)) {}

  std::optional<StoredRecord> next() {
    if (std::exchange(is_in_long_line_, false)) drop_rest_of_line();
    if (++number_ == 1) read_start();
    if (std::exchange(follows_return_, false) && input_.peek(1).starts_with('\n')) input_.consume(1);

    std::string_view bytes;
    std::size_t end = std::string_view::npos;
    for (std::size_t searched = 0; end == std::string_view::npos && searched <= most_line_bytes + 1;
         searched = bytes.size()) {
      bytes = input_.peek(static_cast<std::int64_t>(searched) + 1);
      if (bytes.size() == searched) break;
      end = find_end(bytes, searched);
    }
    if (bytes.empty()) return std::nullopt;

    std::string_view line = bytes.substr(0, end);
    const std::int64_t offset = input_.offset();
    is_in_long_line_ = end == std::string_view::npos && line.size() > most_line_bytes;
    consume_line(bytes, end);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.size() > most_line_bytes) {
      refuse_record("{}: line {}: it is longer than the limit of {}", input_.path(), number_,
                    readable_bytes(most_line_bytes));
    }
    return StoredRecord::at(input_, offset, line, number_);
  }

 private:
  void read_start() {
    if (input_.peek(byte_order_mark.size()).starts_with(byte_order_mark))
      input_.consume(byte_order_mark.size());
    returns_end_lines_ = ends_lines_in_returns(input_.peek(1));
  }

  std::size_t find_end(std::string_view bytes, std::size_t from) const {
    return returns_end_lines_ ? bytes.find_first_of("\r\n", from) : bytes.find('\n', from);
  }

  /// All the bytes, if the line does not end in them.
  void consume_line(std::string_view bytes, std::size_t end) {
    const bool ends = end != std::string_view::npos;
    follows_return_ = ends && bytes[end] == '\r';
    input_.consume(ends ? static_cast<std::int64_t>(end) + 1 : std::ssize(bytes));
  }

  void drop_rest_of_line() {
    for (std::string_view bytes = input_.peek(1); !bytes.empty(); bytes = input_.peek(1)) {
      const std::size_t end = find_end(bytes, 0);
      consume_line(bytes, end);
      if (end != std::string_view::npos) return;
    }
  }

  InputStream input_;
  std::int64_t number_ = 0;
  bool returns_end_lines_ = false, follows_return_ = false, is_in_long_line_ = false;
};

struct TextLineFormat final : RecordFormat {
  explicit TextLineFormat(std::string name) : encoding(std::move(name)) {}

  const char* unit() const override { return "line"; }
  Scanner scan(const std::string& path) override {
    return [lines = std::make_shared<Lines>(path, encoding)] { return lines->next(); };
  }
  Parser parser() const override {
    return [](std::string_view line, std::size_t, Origin origin) {
      return element_of({Tensor::from_string(line)}, std::move(origin));
    };
  }

  std::string encoding;
};

}  // namespace

std::unique_ptr<RecordFormat> detail::text_line_format(const std::string& encoding) {
  return std::make_unique<TextLineFormat>(encoding);
}

Dataset text_line_dataset(const Files& files) { return read_files_in_turn(files.items, text_line_format()); }

}  // namespace octavo
