#include "data/csv/header.h"

#include <algorithm>

#include "base/fail.h"
#include "data/csv/cells.h"

namespace octavo::csv {
namespace {

using Kind = Cell::Kind;

constexpr std::size_t most_title_rows = 50;

struct Census {
  explicit Census(const Row& row) {
    for (std::size_t i = 0, used = row.used(); i < used; ++i) {
      const Cell cell = read_cell(row[i]);
      numbers += cell.is_number() || cell.kind == Kind::grouped;
      words += cell.kind == Kind::word;
    }
  }
  std::size_t numbers = 0, words = 0;
};

/// Like the years in "country,2023,2024", or the names that pandas makes up.
bool numbers_count_up(const Row& row) {
  double last = 0;
  for (std::size_t i = 0, found = 0, used = row.used(); i < used; ++i) {
    const Cell cell = read_cell(row[i]);
    if (cell.kind == Kind::word || cell.kind == Kind::empty) continue;
    if (cell.kind != Kind::integer || (found++ > 0 && cell.value != last + 1)) return false;
    last = cell.value;
  }
  return true;
}

bool has_above(const Row& upper, Kind kind, const Row& lower, bool (*is_wanted)(const Cell&)) {
  for (std::size_t i = 0, used = upper.used(); i < used; ++i) {
    if (read_cell(upper[i]).kind == kind && is_wanted(read_cell(lower[i]))) return true;
  }
  return false;
}

bool has_word_above_number(const Row& upper, const Row& lower) {
  return has_above(upper, Kind::word, lower, [](const Cell& cell) { return cell.is_number(); });
}

/// A title that happens to be as wide as the table is set off from a header by a blank line.
bool is_wide_title(std::span<const Row> rows) {
  return rows.size() > 2 && rows[1].line > rows[0].line + 1 && rows[2].line == rows[1].line + 1 &&
         Census(rows[1]).words == rows[1].used() && has_word_above_number(rows[1], rows[2]);
}

/// A row with numbers is more likely the first of values, under a header that does not fit it.
std::size_t header_above(std::span<const Row> rows, std::size_t top) {
  const Census census(rows[top]);
  if (census.numbers == 0) return top;
  std::size_t highest = top;
  for (std::size_t i = top; i-- > 0;) {
    if (!rows[i].is_split() || (is_comment(rows[i]) && !fits_under(rows[i], rows[top]))) continue;
    if (Census(rows[i]).numbers == 0 && (rows[i].used() > 1 || census.words == 0)) return i;
    if (!is_comment(rows[i]) && (rows[i].used() > 1 || census.words == 0)) highest = i;
  }
  return highest;
}

}  // namespace

bool fits_under(const Row& top, const Row& row) {
  return row.is_split() && row.size() >= top.used() && row.used() <= top.used();
}

bool is_comment(const Row& row) { return row[0].starts_with('#') && (row[0] != "#" || row.used() == 1); }

std::size_t find_top(std::span<const Row> rows) {
  const std::size_t first = std::ranges::find_if_not(rows, is_comment) - rows.begin();
  if (first == rows.size()) return 0;
  const auto is_wide = [](const Row& row) { return row.used() > 1 && !is_comment(row); };
  for (std::size_t i = first; i < std::min(rows.size(), first + most_title_rows); ++i) {
    if (!rows[i].is_split() || !is_wide(rows[i]) || is_wide_title(rows.subspan(i))) continue;
    const auto below = rows.subspan(i + 1);
    const std::size_t fitting =
        std::ranges::count_if(below, [&](auto& row) { return fits_under(rows[i], row); });
    // Otherwise two lines with a comma each would make a table out of the end of one column of texts.
    const bool outweighs_titles = i - first <= 2 * fitting + 2;
    if (2 * fitting > below.size() && outweighs_titles) return header_above(rows, i);
  }
  const bool mostly_wide = 2 * std::ranges::count_if(rows, is_wide) > std::ssize(rows.subspan(first));
  return header_above(rows, mostly_wide ? std::ranges::find_if(rows, is_wide) - rows.begin() : first);
}

std::size_t find_first_values(std::span<const Row> rows) {
  std::size_t first = std::ranges::find_if_not(rows, is_comment) - rows.begin();
  if (first == rows.size()) return 0;
  while (first > 0 && fits_under(rows[first], rows[first - 1])) --first;  // a text may start with #
  return first;
}

bool starts_with_names(std::span<const Row> table) {
  const Row& top = table[0];
  const Census census(top);
  if (census.numbers == 0) return true;
  if (table.size() == 1 && census.words == 0) return false;
  const bool counts_up = table.size() > 1 && numbers_count_up(top);
  if (census.words == 0) {
    if (counts_up && top[0].empty() && top[1] == "0") return true;  // pandas, with its index
    const auto is_real = [](const Cell& cell) { return cell.kind == Kind::real; };
    const bool like_pandas = counts_up && top[0] == "0" && top.used() > 2;
    if (!like_pandas || !has_above(top, Kind::integer, table[1], is_real)) return false;
  } else if (counts_up && has_word_above_number(top, table[1])) {
    return true;
  }
  refuse(
      "line {0} may hold the columns' names or their first values; say which (--header-line {0} for names, "
      "--header-line 0 for none)",
      top.line);
}

}  // namespace octavo::csv
