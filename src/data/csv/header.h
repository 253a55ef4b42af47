#pragma once

// Which of a file's first rows starts the table, and whether it names the columns.

#include <span>

#include "data/csv/rows.h"

namespace octavo::csv {

/// Whether the row has a cell for each column that `top` uses, and nothing beyond.
bool fits_under(const Row& top, const Row& row);
bool is_comment(const Row& row);

/// The first row below any titles and comments. There must be a row.
std::size_t find_top(std::span<const Row> rows);
/// The same where it is known that there is no header, so that only comments can be passed over.
std::size_t find_first_values(std::span<const Row> rows);

/// Whether the first row holds names and not values. It is refused if it could be either.
bool starts_with_names(std::span<const Row> table);

}  // namespace octavo::csv
