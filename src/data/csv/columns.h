#pragma once

#include "data/csv/table_reader.h"
#include "data/stage.h"

namespace octavo::csv {

/// Turns the rows of one file into tensors.
class ColumnReader {
 public:
  /// It refers to `columns`. A name that the layout lacks is refused.
  ColumnReader(std::string path, Layout layout, const std::vector<CsvColumns>& columns);

  /// Learns the decimal mark, if the first rows did not show it.
  void settle_decimal(const Row& row);
  detail::Element read(const Row& row, detail::Origin origin) const;

 private:
  /// `item` counts the tensor's columns.
  double number_at(const Row& row, std::size_t position, const CsvColumns& columns, std::size_t item) const;

  std::string path_;
  Layout layout_;
  const std::vector<CsvColumns>& columns_;
  std::vector<std::size_t> positions_;         // of each tensor's columns in turn
  std::vector<std::size_t> number_positions_;  // those that are read as numbers
  std::shared_ptr<const detail::PackedRow::Layout> packing_;
};

/// `csv_dataset`, with a choice for blank rows.
Dataset table_dataset(const Files& files, const std::vector<CsvColumns>& columns, const ReadOptions& options,
                      BlankRows blanks);
/// `csv_fields`, with a choice for the columns whose first rows hold no value.
std::vector<RecordField> table_fields(const Files& files, const ReadOptions& options, DType blank_columns);

}  // namespace octavo::csv
