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
    grouped,    // digits in groups that are not those of thousands
    missing,    // NA, nan and the like
    undefined,  // an infinity, or a dash, which accountants write for zero and others for a gap
    word,
  };

  bool is_number() const { return kind == Kind::integer || kind == Kind::real; }
  bool is_absent() const { return kind == Kind::empty || kind == Kind::missing; }
  /// Whether it can only have been written with that decimal mark.
  bool shows_mark() const { return mark != 0 && !may_be_group; }

  Kind kind = Kind::word;
  double value = 0;
  char mark = 0;              // the decimal mark that it has, or that its thousands separators imply
  bool may_be_group = false;  // as in 1,234, where the mark could also separate thousands
};

/// Takes either decimal mark.
Cell read_cell(std::string_view text);

/// What is known of a column's decimal mark.
struct DecimalMark {
  char mark = 0;                    // the file's; 0 if nothing suggests one
  bool other_is_thousands = false;  // so that 1,234 is a whole number where the mark is a point
};
/// The same in a column of which that is known.
Cell read_cell(std::string_view text, const DecimalMark& decimal);

/// Counts what a column's cells are.
struct CellCounts {
  void add(const Cell& cell) {
    numbers += cell.is_number();
    words += cell.kind == Cell::Kind::word || cell.kind == Cell::Kind::grouped;
    all_integers &= !cell.is_number() || cell.kind == Cell::Kind::integer;
  }
  /// A few words among numbers are mistakes, which reading the column as numbers then reports.
  bool are_numbers() const { return numbers > words; }

  std::int64_t numbers = 0, words = 0;
  bool all_integers = true;
};

/// Whether a tensor of numbers can hold the value, with no more than a float's rounding.
bool holds(DType dtype, double value);

/// Whether the cell is a value of that type, in a file with that decimal mark (0 if it is not known).
inline bool is_usable(const Cell& cell, char decimal, DType dtype) {
  const bool mark_agrees = cell.mark == 0 || cell.mark == decimal || (decimal == 0 && !cell.may_be_group);
  return cell.is_number() && mark_agrees && holds(dtype, cell.value);
}
/// Why it is not, with the fix.
std::string why_unusable(std::string_view text, const DecimalMark& known, DType dtype);

}  // namespace octavo::csv
