#include "data/csv/columns.h"

#include <cstring>

#include "base/fail.h"
#include "base/numbers.h"
#include "data/csv/cells.h"
#include "data/csv/names.h"

namespace octavo::csv {
namespace {

void store(std::byte* to, std::size_t index, DType dtype, double value) {
  const auto put = [&](auto element) { std::memcpy(to + index * sizeof element, &element, sizeof element); };
  if (dtype == float32) return put(static_cast<float>(value));
  if (dtype == bfloat16) return put(to_bfloat16(static_cast<float>(value)));
  if (dtype == float16) return put(to_float16(static_cast<float>(value)));
  if (dtype == int32) return put(static_cast<std::int32_t>(value));
  if (dtype == uint32) return put(static_cast<std::uint32_t>(value));
  put(static_cast<std::uint8_t>(value));
}

}  // namespace

ColumnReader::ColumnReader(std::string path, Layout layout, const std::vector<CsvColumns>& columns)
    : path_(std::move(path)), layout_(std::move(layout)), columns_(columns) {
  std::vector<std::string> names;
  for (const CsvColumns& tensor : columns)
    names.insert(names.end(), tensor.names.items.begin(), tensor.names.items.end());
  positions_ = concerning(path_, [&] { return layout_.find(names); });
  auto first = positions_.begin();
  ir::Types types;
  for (const CsvColumns& tensor : columns) {
    const std::int64_t count = std::ssize(tensor.names.items);
    if (tensor.dtype != DType::string)
      number_positions_.insert(number_positions_.end(), first, first + count);
    first += count;
    types.push_back({tensor.dtype, count == 1 ? Shape{} : Shape{count}});
  }
  packing_ = std::make_shared<const detail::PackedRow::Layout>(std::move(types));
}

void ColumnReader::settle_decimal(const Row& row) {
  if (layout_.decimal != 0) return;
  for (const std::size_t position : number_positions_) layout_.learn_decimal(row[position]);
}

detail::Element ColumnReader::read(const Row& row, detail::Origin origin) const {
  std::size_t text_bytes = 0;
  if (number_positions_.size() < positions_.size()) text_bytes = row.text.size();
  detail::PackedRow packed(packing_, text_bytes);
  auto position = positions_.begin();
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const CsvColumns& tensor = columns_[i];
    for (std::size_t item = 0; item < tensor.names.items.size(); ++item, ++position) {
      if (tensor.dtype == DType::string) {
        packed.set_string(i, item, row[*position]);
      } else {
        store(packed.memory(i), item, tensor.dtype, number_at(row, *position, tensor, item));
      }
    }
  }
  return {.tensors = nullptr, .origin = std::move(origin), .packed = std::move(packed)};
}

double ColumnReader::number_at(const Row& row, std::size_t position, const CsvColumns& columns,
                               std::size_t item) const {
  const DecimalMark decimal = layout_.decimal_in(position);
  const Cell cell = read_cell(row[position], decimal);
  if (is_usable(cell, decimal.mark, columns.dtype)) return cell.value;
  if (cell.kind == Cell::Kind::empty && columns.default_value) return *columns.default_value;
  if (cell.is_absent() && !columns.missing_values.empty()) return columns.missing_values[item];
  refuse_record("{}: line {}, column {}: {}", path_, row.line, shown(layout_.names[position]),
                why_unusable(row[position], decimal, columns.dtype));
}

}  // namespace octavo::csv
