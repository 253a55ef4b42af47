#pragma once

#include <deque>
#include <optional>

#include "data/csv/layout.h"
#include "octavo/error.h"

namespace octavo::csv {

/// What becomes of a row without any value.
enum class BlankRows : std::uint8_t {
  ignored,
  /// A note names its line. In a table of several columns, an empty line is no row.
  reported,
  /// The same for empty lines, but a row of empty cells is given like any other.
  kept,
  /// Those between two rows of values are given, as are the empty lines there in a table of one column.
  gaps,
};

/// One that cannot be split into the table's cells, as opposed to damage to the file around it.
struct BadRow : BadRecord {
  using BadRecord::BadRecord;
};

/// The rows of values in one file.
class TableReader {
 public:
  TableReader(const std::string& path, const ReadOptions& options, BlankRows blanks = BlankRows::ignored);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  /// Valid until the next call, and null at the end. A faulty or ragged row is a BadRow.
  const Row* next();

  const Layout& layout() const { return layout_; }
  const InputStream& input() const { return input_; }
  const RowReader& rows() const { return reader_; }

 private:
  bool read_row();
  bool read_row_or_gap();
  void leave_out(bool is_empty_line);
  void report_left_out();
  [[noreturn]] void refuse_ragged() const;

  InputStream input_;
  Layout layout_;
  RowReader reader_;
  BlankRows blanks_;
  std::string encoding_;
  Row row_;
  std::deque<std::int64_t> gap_lines_;  // yet to be given, and then the row after them
  std::optional<Row> after_gap_;
  bool has_given_values_ = false;
  std::int64_t total_line_ = 0;  // of the latest row, if it looks like a spreadsheet's sums
  struct {
    std::int64_t first = 0, last = 0;
    bool has_cells = false;
  } left_out_;  // the lines since the latest row
};

}  // namespace octavo::csv
