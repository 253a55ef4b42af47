#include "preprocess/wide_integers.h"

#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "data/csv/cells.h"
#include "data/csv/names.h"

namespace octavo {

std::string wide_integer(std::string_view cell, const InputRecipe& recipe, std::size_t column) {
  constexpr double first_gap = 0x1p53;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), number);
  if (error == std::errc() && end == cell.end()) return std::string(cell);

  const csv::Cell read = csv::read_cell(cell);
  if (read.is_absent() && !recipe.missing_values.empty())
    return fmt::format("{:.0f}", recipe.missing_values[column]);
  const bool is_whole = read.value == std::trunc(read.value);
  // Among whole numbers, the mark in 1,234 can only separate thousands, but that in 1,000 can be either.
  if (read.may_be_group && !is_whole) return fmt::format("{:.0f}", read.value * 1000);
  if (read.is_number() && is_whole && !read.may_be_group && std::abs(read.value) < first_gap)
    return fmt::format("{:.0f}", read.value);
  refuse_record("column {}: {}", shown(recipe.fields[column]),
                read.is_number()
                    ? shown(cell) + " is not plainly a whole number of 64 bits; write its digits alone"
                    : csv::why_unusable(cell, {}, int32));
}

}  // namespace octavo
