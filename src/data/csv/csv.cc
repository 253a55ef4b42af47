#include "octavo/csv.h"

#include <deque>

#include "base/fail.h"
#include "data/csv/cells.h"
#include "data/csv/columns.h"
#include "data/csv/names.h"
#include "data/file_stream.h"
#include "data/random_access/formats.h"
#include "io/storage.h"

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
  const std::vector<std::string>& names = columns.names.items;
  const auto require_fit = [&](double value, const std::string& name) {
    if (is_floating(columns.dtype) || (columns.dtype != DType::string && csv::holds(columns.dtype, value)))
      return;
    refuse("csv_dataset: the default value {} of column {} is not a {}", value, shown(name),
           to_string(columns.dtype));
  };
  if (columns.default_value) require_fit(*columns.default_value, names[0]);
  if (columns.missing_values.empty()) return;
  if (columns.missing_values.size() != names.size())
    refuse("csv_dataset: there are {} missing_values for {} columns", columns.missing_values.size(),
           names.size());
  for (std::size_t i = 0; i < names.size(); ++i) require_fit(columns.missing_values[i], names[i]);
}

/// The rows of one file.
class TableStream final : public detail::ElementStream {
 public:
  TableStream(const std::string& path, const std::vector<CsvColumns>& columns,
              const csv::ReadOptions& options, csv::BlankRows blanks)
      : path_(std::make_shared<const std::string>(path)),
        table_(path, options, blanks),
        columns_(path, table_.layout(), columns) {}

  std::optional<detail::Element> next() override {
    const Row* const row = table_.next();
    if (row == nullptr) return std::nullopt;
    columns_.settle_decimal(*row);
    return columns_.read(*row, {path_, "line", row->line});
  }

 private:
  std::shared_ptr<const std::string> path_;
  csv::TableReader table_;
  csv::ColumnReader columns_;
};

class CsvFormat final : public detail::RecordFormat {
 public:
  CsvFormat(std::vector<CsvColumns> columns, const csv::ReadOptions& options)
      : columns_(std::move(columns)), options_(options) {}

  const char* unit() const override { return "line"; }

  Scanner scan(const std::string& path) override {
    const auto table = std::make_shared<csv::TableReader>(path, options_);
    File& file =
        files_.emplace_back(File{{path, table->layout(), columns_}, table->layout().dialect.delimiter});
    return [table, &file]() -> std::optional<detail::StoredRecord> {
      const Row* const row = table->next();
      if (row == nullptr) return std::nullopt;
      file.columns.settle_decimal(*row);
      if (table->rows().dialect().quotes != Quotes::are_text) file.last_quoting_line = row->line;
      const std::string_view bytes = table->rows().row_bytes();
      return detail::StoredRecord::at(table->input(), table->input().offset() - std::ssize(bytes), bytes,
                                      row->line);
    };
  }

  Parser parser() const override {
    const auto input = std::make_shared<InputStream>(InputStream::in_memory());
    return [this, input, reader = csv::RowReader(*input, {}), row = Row()](
               std::string_view bytes, std::size_t number, detail::Origin origin) mutable {
      const File& file = files_[number];
      input->refill(bytes);
      reader.restart(
          origin.number,
          {file.delimiter, origin.number <= file.last_quoting_line ? Quotes::enclose : Quotes::are_text});
      reader.next(row);
      return file.columns.read(row, std::move(origin));
    };
  }

 private:
  using Quotes = csv::Dialect::Quotes;
  struct File {
    csv::ColumnReader columns;
    char delimiter;
    std::int64_t last_quoting_line = 0;  // below it, quotes are text
  };

  std::vector<CsvColumns> columns_;
  csv::ReadOptions options_;
  std::deque<File> files_;
};

DType dtype_of_column(const csv::Layout& layout, std::size_t position, DType if_blank) {
  csv::CellCounts counts;
  bool fit_int32 = true;
  for (const Row& row : layout.first_rows) {
    const Cell cell = csv::read_cell(row[position], layout.decimal_in(position));
    counts.add(cell);
    fit_int32 &= !cell.is_number() || csv::holds(int32, cell.value);
  }
  if (counts.numbers + counts.words == 0) return if_blank;
  if (!counts.are_numbers()) return DType::string;
  return counts.all_integers && fit_int32 ? int32 : float32;
}

}  // namespace

std::unique_ptr<detail::RecordFormat> detail::csv_format(const std::vector<CsvColumns>& columns,
                                                         const csv::ReadOptions& options) {
  return std::make_unique<CsvFormat>(columns, options);
}

Dataset csv_dataset(const Files& files, const std::vector<CsvColumns>& columns, const CsvOptions& options) {
  return csv::table_dataset(files, columns, options, csv::BlankRows::ignored);
}

Dataset csv::table_dataset(const Files& files, const std::vector<CsvColumns>& columns,
                           const csv::ReadOptions& options, BlankRows blanks) {
  check(options);
  if (columns.empty()) refuse("csv_dataset: name at least one column");
  for (const CsvColumns& tensor : columns) check(tensor);
  return detail::read_files_in_turn(files.items,
                                    [columns, options, blanks](const std::string& path) -> detail::Stream {
                                      return std::make_unique<TableStream>(path, columns, options, blanks);
                                    });
}

std::vector<RecordField> csv_fields(const Files& files, const CsvOptions& options) {
  return csv::table_fields(files, options, DType::string);
}

std::vector<RecordField> csv::table_fields(const Files& files, const csv::ReadOptions& options,
                                           DType blank_columns) {
  check(options);
  const std::vector<std::string> paths = match_files(files.items);
  if (paths.empty()) refuse("csv_fields: name at least one file");
  InputStream input = InputStream::of_text(paths[0], options.encoding);
  const csv::Layout layout = csv::find_layout(input, options);
  std::vector<RecordField> fields;
  for (std::size_t i = 0; i < layout.names.size(); ++i) {
    if (!layout.names[i].empty())
      fields.push_back({layout.names[i], dtype_of_column(layout, i, blank_columns)});
  }
  return fields;
}

}  // namespace octavo
