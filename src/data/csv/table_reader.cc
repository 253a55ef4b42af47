#include "data/csv/table_reader.h"

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"

namespace octavo::csv {
namespace {

bool looks_like_total(const Row& row) {
  if (row[0].size() > 12 || row[0].empty() || row[0][0] < 'A') return false;
  const std::string word = lowercase(row[0]);
  return word == "total" || word == "total:" || word == "totals" || word == "grand total" || word == "sum";
}

}  // namespace

TableReader::TableReader(const std::string& path, const ReadOptions& options, BlankRows blanks)
    : input_(InputStream::of_text(path, options.encoding)),
      layout_(find_layout(input_, options)),
      reader_(input_, layout_.dialect),
      blanks_(blanks),
      encoding_(options.encoding) {
  layout_.first_rows = {};
  if (!layout_.has_header) return;
  reader_.skip_to_line(layout_.top_line);
  reader_.next(row_);
}

const Row* TableReader::next() {
  const bool found = blanks_ == BlankRows::gaps ? read_row_or_gap() : read_row();
  if (found || left_out_.has_cells) report_left_out();  // empty lines at the end are only white space
  if (!found) {
    if (total_line_ != 0)
      notice(
          fmt::format("{}: line {} is read as data; remove it if it is a total", input_.path(), total_line_));
    return nullptr;
  }
  total_line_ = 0;
  if (row_.fault != Row::Fault::sound)
    throw BadRow(fmt::format("{}: {}", input_.path(), row_.fault_text(encoding_)));
  if (!row_.is_blank() && !layout_.accepts(row_)) refuse_ragged();
  if (looks_like_total(row_)) total_line_ = row_.line;
  return &row_;
}

bool TableReader::read_row() {
  while (reader_.next_or_blank(row_)) {
    if (!row_.is_blank() && row_.line >= layout_.top_line) return true;
    if (!row_.is_blank() || blanks_ == BlankRows::ignored)
      continue;  // a title or comment, if it is not blank
    const bool is_empty_line = row_.size() == 0;
    if (!is_empty_line && blanks_ == BlankRows::kept) return true;
    if (is_empty_line && layout_.width > 1) continue;
    if (blanks_ != BlankRows::gaps) {
      leave_out(is_empty_line);
    } else if (has_given_values_) {
      gap_lines_.push_back(row_.line);
    }
  }
  return false;
}

bool TableReader::read_row_or_gap() {
  if (!after_gap_) {
    if (!read_row()) return false;
    has_given_values_ = true;
    if (gap_lines_.empty()) return true;
    after_gap_ = row_;
  }
  if (gap_lines_.empty()) {
    row_ = std::move(*after_gap_);
    after_gap_.reset();
    return true;
  }
  row_ = {};
  row_.line = gap_lines_.front();
  gap_lines_.pop_front();
  return true;
}

void TableReader::leave_out(bool is_empty_line) {
  if (left_out_.first == 0) left_out_.first = row_.line;
  left_out_.last = row_.line;
  left_out_.has_cells |= !is_empty_line;
}

void TableReader::report_left_out() {
  const auto [first, last, has_cells] = std::exchange(left_out_, {});
  if (first == 0) return;
  notice(first == last ? fmt::format("{}: line {} has no values, and is left out", input_.path(), first)
                       : fmt::format("{}: lines {} to {} have no values, and are left out", input_.path(),
                                     first, last));
}

void TableReader::refuse_ragged() const {
  const std::size_t expected = layout_.names.size();
  throw BadRow(fmt::format(
      "{}: line {} has {} cell{}, but line {} has {}; {}, or give the header's line (--header-line) "
      "or the delimiter (--delimiter)",
      input_.path(), row_.line, row_.size(), row_.size() == 1 ? "" : "s", layout_.top_line, expected,
      row_.size() > expected ? "put quotes around a cell that holds the delimiter"
                             : "complete or remove the row"));
}

}  // namespace octavo::csv
