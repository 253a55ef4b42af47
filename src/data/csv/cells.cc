#include "data/csv/cells.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "data/csv/names.h"

namespace octavo::csv {
namespace {

using Kind = Cell::Kind;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

template <class Number>
bool parse_whole(std::string_view text, Number& number) {
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  return error == std::errc() && end == last;
}

bool is_grouped(std::string_view text) {
  if (text.empty() || !is_digit(text.front())) return false;
  bool has_group = false;
  while (!text.empty()) {
    const std::size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
    if (digits == 0) return false;
    text.remove_prefix(digits);
    for (const std::string_view separator : {",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"}) {
      if (!text.starts_with(separator)) continue;
      text.remove_prefix(separator.size());
      has_group |= std::ranges::find_if_not(text, is_digit) - text.begin() == 3;
      break;
    }
  }
  return has_group;
}

Cell read_word(std::string_view text) {
  constexpr std::array missing{"na",  "n/a",  "#n/a",     "<na>",      "nan", "-nan", "null",    "none",
                               "inf", "-inf", "infinity", "-infinity", "?",   "-",    "#div/0!", "#value!"};
  if (text.size() > 9) return {};
  const std::string word = lowercase(text);
  if (word == "true" || word == "false") return {Kind::integer, word == "true" ? 1.0 : 0.0};
  return {std::ranges::find(missing, word) != missing.end() ? Kind::missing : Kind::word};
}

/// `digits` has no sign.
Cell read_magnitude(std::string_view digits) {
  if (digits.empty() || !(is_digit(digits[0]) || digits[0] == '.' || digits[0] == ',')) return {};
  const std::size_t whole = std::ranges::find_if_not(digits, is_digit) - digits.begin();
  Cell cell{whole == digits.size() ? Kind::integer : Kind::real};
  if (whole < digits.size() && (digits[whole] == '.' || digits[whole] == ',')) cell.mark = digits[whole];
  std::string with_point;
  if (cell.mark == ',') (with_point = digits)[whole] = '.';
  if (!parse_whole(cell.mark == ',' ? with_point : digits, cell.value))
    return {is_grouped(digits) ? Kind::grouped : Kind::word};
  cell.may_be_group = cell.mark != 0 && whole >= 1 && whole <= 3 && digits[0] != '0' &&
                      digits.size() == whole + 4 && std::ranges::all_of(digits.substr(whole + 1), is_digit);
  return cell;
}

template <class Integer>
bool holds_integer(double value) {
  using Limits = std::numeric_limits<Integer>;
  return value >= Limits::min() && value <= Limits::max() && value == static_cast<Integer>(value);
}

}  // namespace

Cell read_cell(std::string_view text) {
  if (std::int32_t integer = 0; parse_whole(text, integer))
    return {Kind::integer, static_cast<double>(integer)};
  if (text.empty() || !is_digit(text.back()) || !is_digit(text.front())) text = trimmed(text);
  if (text.empty()) return {Kind::empty};
  constexpr std::string_view typeset_minus = "\u2212";
  const std::size_t sign = text[0] == '-' || text[0] == '+'  ? 1
                           : text.starts_with(typeset_minus) ? typeset_minus.size()
                                                             : 0;
  Cell cell = read_magnitude(text.substr(sign));
  if (cell.kind == Kind::word) return read_word(text);
  if (sign > 0 && text[0] != '+') cell.value = -cell.value;
  return cell;
}

bool holds(DType dtype, double value) {
  constexpr double rounds_to_infinity = 0x1.ffffffp127;
  if (is_floating(dtype)) return std::abs(value) < rounds_to_infinity;
  if (dtype == int32) return holds_integer<std::int32_t>(value);
  if (dtype == uint32) return holds_integer<std::uint32_t>(value);
  return dtype == uint8 ? holds_integer<std::uint8_t>(value) : value == 0 || value == 1;
}

std::string why_unusable(std::string_view text, char decimal, DType dtype) {
  const Cell cell = read_cell(text);
  const std::string value = shown(text);
  if (cell.kind == Kind::empty) return "the cell is empty; fill it in or remove the row";
  if (cell.kind == Kind::missing) return value + " is not a finite number; put one there or remove the row";
  if (cell.kind == Kind::grouped) return value + " seems to have thousands separators; save it without them";
  if (cell.kind == Kind::word) return value + " is not a number; write a plain one, without units or symbols";
  if (cell.mark != 0 && cell.mark != decimal && cell.may_be_group) {
    return fmt::format(
        "the '{1}' in {0} may mark decimals or thousands; for decimals say so (--decimal {1}), "
        "and otherwise save the file without thousands separators",
        value, cell.mark);
  }
  if (cell.mark != 0 && decimal != 0 && cell.mark != decimal) {
    return fmt::format(
        "{} has the decimal mark '{}', but the file is read with '{}'; use one throughout "
        "(--decimal)",
        value, cell.mark, decimal);
  }
  const bool is_whole = cell.value == std::trunc(cell.value);
  return fmt::format("{} {} {}; correct it", value,
                     is_whole ? "is outside the range of" : "is not a whole number, as needed for",
                     to_string(dtype));
}

}  // namespace octavo::csv
