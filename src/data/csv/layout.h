#pragma once

// How a file is written, found from its first rows.

#include <string>
#include <vector>

#include "data/csv/cells.h"
#include "data/csv/read_options.h"
#include "data/csv/rows.h"

namespace octavo::csv {

struct Layout {
  /// Whether each of the row's values can be put under its column.
  bool accepts(const Row& row) const {
    return row.size() == width || (row.size() >= names.size() && row.used() <= names.size());
  }
  /// The position of each name. One that the file lacks is refused.
  std::vector<std::size_t> find(const std::vector<std::string>& wanted) const;
  DecimalMark decimal_in(std::size_t column) const { return {decimal, has_thousands[column]}; }
  /// The first rows may not show the decimal mark. The first later number that does settles it.
  void learn_decimal(std::string_view cell);

  Dialect dialect;
  char decimal = 0;                 // 0 if nothing shows it
  std::vector<bool> has_thousands;  // for each of `names`: see DecimalMark
  std::vector<std::string> names;   // empty for a nameless column
  std::size_t width = 0;            // with the nameless columns at the end
  std::int64_t top_line = 0;        // of the header, or else of the first values
  bool has_header = true;
  std::vector<Row> first_rows;  // of values
};

bool can_delimit(char letter);

/// Consumes no more than a byte order mark. Refusals name the file.
Layout find_layout(InputStream& input, const ReadOptions& options);

}  // namespace octavo::csv
