#pragma once

// From a file's bytes to rows of cells.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_stream.h"

struct csv_parser;

namespace octavo::csv {

inline constexpr std::int64_t max_row_bytes = 16 << 20;

struct Row {
  enum class Fault : std::uint8_t { sound, not_utf8, unclosed_quote, text_after_quote, too_long };

  std::size_t size() const { return ends.size(); }
  /// Empty past the last cell.
  std::string_view operator[](std::size_t cell) const {
    if (cell >= size()) return {};
    return {text.data() + (cell == 0 ? 0 : ends[cell - 1]), text.data() + ends[cell]};
  }
  /// The size without the empty cells at the end.
  std::size_t used() const;
  /// Whether the cells' bounds can be trusted.
  bool is_split() const { return fault == Fault::sound || fault == Fault::not_utf8; }
  bool is_blank() const { return fault == Fault::sound && text.empty(); }
  /// "line 3: ...", with the fix. `encoding` is that which was named, if any.
  std::string fault_text(const std::string& encoding) const;

  std::string text;  // the cells, end to end
  std::vector<std::uint32_t> ends;
  std::int64_t line = 0;  // where it starts, from 1
  Fault fault = Fault::sound;
  std::int64_t fault_line = 0;
};

struct Dialect {
  /// Many tab-separated files have no quoting. The first row that only one kind could hold decides.
  enum class Quotes : std::uint8_t { enclose, are_text, undecided };

  char delimiter = ',';
  Quotes quotes = Quotes::enclose;
};

class RowReader {
 public:
  /// `input` stands at its first line.
  RowReader(InputStream& input, Dialect dialect);
  /// Leaves the bytes that it reads in the stream.
  static RowReader looking_ahead(InputStream& input, Dialect dialect);

  /// The next row that is not blank, or false at the end. The row after a faulty one can be read.
  bool next(Row& row);
  /// The same, with blank rows.
  bool next_or_blank(Row& row);
  void skip_to_line(std::int64_t line);
  /// For a stream that has been refilled with a row from that line.
  void restart(std::int64_t line, Dialect dialect);

  /// The latest row as it stands in the file, valid until the next is read.
  std::string_view row_bytes() const { return row_bytes_; }

  Dialect dialect() const { return dialect_; }
  std::int64_t bytes_ahead() const { return place_.offset; }

 private:
  struct Place {
    std::int64_t offset = 0;  // in the bytes that are not consumed
    std::int64_t line = 0;
  };
  struct Line {
    std::string_view text;  // without its ending
    Place after;
  };

  bool ends_at(const Place& place) { return std::ssize(input_.peek(place.offset + 1)) <= place.offset; }
  Line line_at(const Place& place, std::int64_t most_bytes);
  void move_to(const Place& place);
  void skip_line();
  Place split(Row& row);
  bool feed(std::string_view text, Row& row);
  void decide_quotes(const Row& row);

  InputStream& input_;
  Dialect dialect_;
  Place place_;
  std::string_view row_bytes_;
  std::shared_ptr<csv_parser> parser_;
  bool consumes_ = true;
  bool in_long_line_ = false, met_bare_quote_ = false;
};

}  // namespace octavo::csv
