#include "octavo/csv.h"

#include <cstring>

#include "base/fail.h"
#include "base/notice.h"
#include "base/numbers.h"
#include "base/storage.h"
#include "base/text.h"
#include "data/csv/cells.h"
#include "data/csv/layout.h"
#include "data/csv/names.h"
#include "data/file_stream.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using csv::Cell;
using csv::Row;

void check(const CsvOptions& options) {
  if (options.delimiter != 0 && !csv::can_delimit(options.delimiter))
    refuse("the delimiter must be an ASCII character other than a quote or a line ending (--delimiter)");
  if (options.decimal != 0 && options.decimal != '.' && options.decimal != ',')
    refuse("the decimal mark must be '.' or ',', not '{}' (--decimal)", options.decimal);
  if (options.header_line.value_or(0) < 0)
    refuse("the header's line counts from 1, or is 0 for none, not {} (--header-line)", *options.header_line);
}

void check(const CsvColumns& columns) {
  if (columns.names.items.empty()) refuse("csv_dataset: each tensor needs the name of at least one column");
  if (!columns.default_value) return;
  const bool fits = is_floating(columns.dtype) ||
                    (columns.dtype != DType::string && csv::holds(columns.dtype, *columns.default_value));
  if (!fits) {
    refuse("csv_dataset: the default value {} of column {} is not a {}", *columns.default_value,
           shown(columns.names.items[0]), to_string(columns.dtype));
  }
}

void store(std::byte* to, std::size_t index, DType dtype, double value) {
  const auto put = [&](auto element) { std::memcpy(to + index * sizeof element, &element, sizeof element); };
  if (dtype == float32) return put(static_cast<float>(value));
  if (dtype == bfloat16) return put(to_bfloat16(static_cast<float>(value)));
  if (dtype == int32) return put(static_cast<std::int32_t>(value));
  if (dtype == uint32) return put(static_cast<std::uint32_t>(value));
  put(static_cast<std::uint8_t>(value));
}

bool looks_like_total(const Row& row) {
  if (row[0].size() > 12) return false;
  const std::string word = lowercase(row[0]);
  return word == "total" || word == "total:" || word == "totals" || word == "grand total" || word == "sum";
}

/// The rows of one file.
class TableStream final : public detail::ElementStream {
 public:
  TableStream(const std::string& path, const std::vector<CsvColumns>& columns, const CsvOptions& options)
      : path_(std::make_shared<const std::string>(path)),
        columns_(columns),
        input_(InputStream::maybe_gzipped(path)),
        layout_(csv::find_layout(input_, options)),
        reader_(input_, layout_.dialect) {
    layout_.first_rows = {};
    for (const CsvColumns& tensor : columns)
      positions_.push_back(concerning(path, [&] { return layout_.find(tensor.names.items); }));
    reader_.skip_to_line(layout_.top_line);
    if (layout_.has_header) reader_.next(row_);
  }

  std::optional<detail::Element> next() override {
    if (!reader_.next(row_)) {
      if (total_line_ != 0)
        notice(fmt::format("{}: line {} is read as data; remove it if it is a total", *path_, total_line_));
      return std::nullopt;
    }
    total_line_ = 0;
    if (row_.fault != Row::Fault::sound) refuse_record("{}: {}", *path_, row_.fault_text());
    if (!layout_.accepts(row_)) refuse_ragged();
    Tensors tensors;
    tensors.reserve(columns_.size());
    for (std::size_t i = 0; i < columns_.size(); ++i) tensors.push_back(gather(columns_[i], positions_[i]));
    if (looks_like_total(row_)) total_line_ = row_.line;
    return detail::element_of(std::move(tensors), {path_, "line", row_.line});
  }

 private:
  [[noreturn]] void refuse_ragged() const {
    const std::size_t expected = layout_.names.size();
    refuse_record(
        "{}: line {} has {} cell{}, but line {} has {}; {}, or give the header's line (--header-line) "
        "or the delimiter (--delimiter)",
        *path_, row_.line, row_.size(), row_.size() == 1 ? "" : "s", layout_.top_line, expected,
        row_.size() > expected ? "put quotes around a cell that holds the delimiter"
                               : "complete or remove the row");
  }

  Tensor gather(const CsvColumns& columns, const std::vector<std::size_t>& positions) {
    const Shape shape = positions.size() == 1 ? Shape{} : Shape{std::ssize(positions)};
    if (columns.dtype == DType::string) {
      std::vector<std::string_view> texts;
      for (const std::size_t position : positions) texts.push_back(row_[position]);
      return make_string_tensor(shape, texts);
    }
    return make_host_tensor(columns.dtype, shape, [&](std::byte* to) {
      for (std::size_t i = 0; i < positions.size(); ++i)
        store(to, i, columns.dtype, number_at(positions[i], columns));
    });
  }

  double number_at(std::size_t position, const CsvColumns& columns) {
    const Cell cell = csv::read_cell(row_[position]);
    if (cell.kind == Cell::Kind::empty && columns.default_value) return *columns.default_value;
    if (!csv::is_usable(cell, layout_.decimal, columns.dtype)) {
      refuse_record("{}: line {}, column {}: {}", *path_, row_.line, shown(layout_.names[position]),
                    csv::why_unusable(row_[position], layout_.decimal, columns.dtype));
    }
    if (cell.mark != 0) layout_.decimal = cell.mark;  // the first rows may not have shown it
    return cell.value;
  }

  std::shared_ptr<const std::string> path_;
  const std::vector<CsvColumns>& columns_;
  InputStream input_;
  csv::Layout layout_;
  csv::RowReader reader_;
  std::vector<std::vector<std::size_t>> positions_;  // for each tensor
  Row row_;
  std::int64_t total_line_ = 0;  // of the latest row, if it looks like a spreadsheet's sums
};

/// A few words among numbers are mistakes, which reading the column as numbers then reports.
DType dtype_of_column(const std::vector<Row>& rows, std::size_t position) {
  std::int64_t numbers = 0, words = 0;
  bool all_integers = true;
  for (const Row& row : rows) {
    const Cell cell = csv::read_cell(row[position]);
    words += cell.kind == Cell::Kind::word;
    if (!cell.is_number() && cell.kind != Cell::Kind::grouped) continue;
    ++numbers;
    all_integers &= cell.kind == Cell::Kind::integer && csv::holds(int32, cell.value);
  }
  if (numbers <= words) return DType::string;
  return all_integers ? int32 : float32;
}

}  // namespace

Dataset csv_dataset(const Files& files, const std::vector<CsvColumns>& columns, const CsvOptions& options) {
  check(options);
  if (columns.empty()) refuse("csv_dataset: name at least one column");
  for (const CsvColumns& tensor : columns) check(tensor);
  return detail::read_files_in_turn(files.items,
                                    [columns, options](const std::string& path) -> detail::Stream {
                                      return std::make_unique<TableStream>(path, columns, options);
                                    });
}

std::vector<RecordField> csv_fields(const Files& files, const CsvOptions& options) {
  check(options);
  const std::vector<std::string> paths = match_files(files.items);
  if (paths.empty()) refuse("csv_fields: name at least one file");
  InputStream input = InputStream::maybe_gzipped(paths[0]);
  const csv::Layout layout = csv::find_layout(input, options);
  std::vector<RecordField> fields;
  for (std::size_t i = 0; i < layout.names.size(); ++i) {
    if (!layout.names[i].empty()) fields.push_back({layout.names[i], dtype_of_column(layout.first_rows, i)});
  }
  return fields;
}

}  // namespace octavo
