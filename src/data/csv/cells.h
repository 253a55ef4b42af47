#pragma once

// What a cell's text means.

#include <cstdint>
#include <string>
#include <string_view>

#include "octavo/types.h"

namespace octavo::csv {

struct Cell {
  enum class Kind : std::uint8_t {
    empty,
    integer,  // true and false too
    real,
    grouped,  // digits with thousands separators, or not a number at all
    missing,  // NA, nan, inf and the like
    word,
  };

  bool is_number() const { return kind == Kind::integer || kind == Kind::real; }

  Kind kind = Kind::word;
  double value = 0;
  char mark = 0;              // the decimal mark that it was read with, if it has one
  bool may_be_group = false;  // as in 1,234, where the mark could also separate thousands
};

/// Takes either decimal mark.
Cell read_cell(std::string_view text);

/// Whether a tensor of numbers can hold the value, with no more than a float's rounding.
bool holds(DType dtype, double value);

/// Whether the cell is a value of that type, in a file with that decimal mark (0 if it is not known).
inline bool is_usable(const Cell& cell, char decimal, DType dtype) {
  const bool mark_agrees = cell.mark == 0 || cell.mark == decimal || (decimal == 0 && !cell.may_be_group);
  return cell.is_number() && mark_agrees && holds(dtype, cell.value);
}
/// Why it is not, with the fix.
std::string why_unusable(std::string_view text, char decimal, DType dtype);

}  // namespace octavo::csv
