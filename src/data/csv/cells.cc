#include "data/csv/cells.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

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

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

std::string_view take_separator(std::string_view& text) {
  for (const std::string_view separator : {",", ".", " ", "'", "\u2019", "\u00a0", "\u2009", "\u202f"}) {
    if (!text.starts_with(separator)) continue;
    text.remove_prefix(separator.size());
    return separator;
  }
  return {};
}

/// Runs of digits, each after a separator but the first.
struct DigitGroup {
  std::string_view separator, digits;
};

/// Empty if the text is anything else.
std::vector<DigitGroup> digit_groups(std::string_view text) {
  std::vector<DigitGroup> groups;
  for (std::string_view separator; !text.empty() || !separator.empty(); separator = take_separator(text)) {
    groups.push_back({separator, take_digits(text)});
    if (groups.back().digits.empty()) return {};
  }
  return groups;
}

/// Threes, or India's twos before a last three.
bool are_thousands(std::span<const DigitGroup> groups) {
  if (groups.size() < 2 || groups.back().digits.size() != 3) return false;
  const std::size_t size = groups[1].separator == "," && groups[1].digits.size() == 2 ? 2 : 3;
  if (groups[0].digits.size() > size || groups[0].digits[0] == '0') return false;
  return std::ranges::all_of(groups.subspan(1), [&](const DigitGroup& group) {
    return group.separator == groups[1].separator &&
           (group.digits.size() == size || &group == &groups.back());
  });
}

Cell read_grouped(std::string_view text) {
  const std::vector<DigitGroup> groups = digit_groups(text);
  const auto is_three = [](const DigitGroup& group) {
    return !group.separator.empty() && group.digits.size() == 3;
  };
  if (std::ranges::none_of(groups, is_three)) return {};
  const std::string_view thousands = groups[1].separator, last = groups.back().separator;
  const bool has_fraction = last != thousands && (last == "." || last == ",");
  if (!are_thousands(std::span(groups).first(groups.size() - has_fraction))) return {Kind::grouped};

  std::string plain;
  for (const DigitGroup& group : groups) {
    if (has_fraction && &group == &groups.back()) plain += '.';
    plain += group.digits;
  }
  Cell cell{has_fraction ? Kind::real : Kind::integer};
  if (thousands == "," || thousands == ".") cell.mark = thousands == "," ? '.' : ',';
  if (has_fraction) cell.mark = last[0];
  return parse_whole(plain, cell.value) ? cell : Cell{Kind::grouped};
}

Cell read_word(std::string_view text) {
  constexpr std::array missing{"na",   "n/a",  "#n/a", "<na>", "nan",     "-nan",
                               "null", "none", "\\n",  "?",    "#div/0!", "#value!"};
  constexpr std::array undefined{"-", "inf", "+inf", "-inf", "infinity", "-infinity"};
  if (text.size() > 9) return {};
  const std::string word = lowercase(text);
  if (word == "true" || word == "false") return {Kind::integer, word == "true" ? 1.0 : 0.0};
  if (std::ranges::count(undefined, word) > 0) return {Kind::undefined};
  return {std::ranges::count(missing, word) > 0 ? Kind::missing : Kind::word};
}

/// Whether a mark after the first `whole` digits stands where a thousands separator could.
bool could_be_group(std::string_view digits, std::size_t whole) {
  return whole >= 1 && whole <= 3 && digits[0] != '0' && digits.size() == whole + 4;
}

/// `digits` has no sign.
Cell read_magnitude(std::string_view digits) {
  if (digits.empty() || !(is_digit(digits[0]) || digits[0] == '.' || digits[0] == ',')) return {};
  const std::size_t whole = std::ranges::find_if_not(digits, is_digit) - digits.begin();
  Cell cell{whole == digits.size() ? Kind::integer : Kind::real};
  if (whole < digits.size() && (digits[whole] == '.' || digits[whole] == ',')) cell.mark = digits[whole];
  std::string with_point;
  if (cell.mark == ',') (with_point = digits)[whole] = '.';
  if (!parse_whole(cell.mark == ',' ? with_point : digits, cell.value)) return read_grouped(digits);
  cell.may_be_group = cell.mark != 0 && could_be_group(digits, whole) &&
                      std::ranges::all_of(digits.substr(whole + 1), is_digit);
  return cell;
}

/// Most cells are a few digits with at most one mark, and this reads those in one short loop. The digits and
/// the power of ten are exact in a double, so their quotient is rounded correctly. Anything else gives a
/// word.
Cell read_plain(std::string_view text) {
  constexpr std::array powers{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative);
  if (text.empty() || text.size() > powers.size() || !is_digit(text[0])) return {};
  std::int64_t digits = 0;
  const auto add_digits = [&](std::size_t at) {
    for (; at < text.size() && is_digit(text[at]); ++at) digits = digits * 10 + (text[at] - '0');
    return at;
  };
  const std::size_t whole = add_digits(0);
  if (whole == text.size()) return {Kind::integer, static_cast<double>(is_negative ? -digits : digits)};
  if ((text[whole] != '.' && text[whole] != ',') || add_digits(whole + 1) != text.size()) return {};
  const double size = static_cast<double>(digits) / powers[text.size() - whole - 1];
  return {Kind::real, is_negative ? -size : size, text[whole], could_be_group(text, whole)};
}

template <class Integer>
bool holds_integer(double value) {
  using Limits = std::numeric_limits<Integer>;
  return value >= Limits::min() && value <= Limits::max() && value == static_cast<Integer>(value);
}

}  // namespace

Cell read_cell(std::string_view text) {
  if (const Cell plain = read_plain(text); plain.is_number()) return plain;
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

Cell read_cell(std::string_view text, const DecimalMark& decimal) {
  const Cell cell = read_cell(text);
  if (!cell.may_be_group || cell.mark == decimal.mark || !decimal.other_is_thousands) return cell;
  return {Kind::integer, std::round(cell.value * 1000)};
}

bool holds(DType dtype, double value) {
  constexpr double rounds_to_infinity = 0x1.ffffffp127;
  if (is_floating(dtype)) return std::abs(value) < rounds_to_infinity;
  if (dtype == int32) return holds_integer<std::int32_t>(value);
  if (dtype == uint32) return holds_integer<std::uint32_t>(value);
  return dtype == uint8 ? holds_integer<std::uint8_t>(value) : value == 0 || value == 1;
}

std::string why_unusable(std::string_view text, const DecimalMark& known, DType dtype) {
  const Cell cell = read_cell(text, known);
  const char decimal = known.mark;
  const std::string value = shown(text);
  if (cell.is_absent()) {
    return fmt::format(
        "{}; fill it in, drop such rows (--skip-bad-records) or, in an input, say what takes its place "
        "(--missing mean, median or a number)",
        cell.kind == Kind::empty ? "the cell is empty" : value + " is not a finite number");
  }
  if (cell.kind == Kind::undefined) return value + " is not a finite number; put one there or remove the row";
  if (cell.kind == Kind::grouped)
    return value + " is not a number, since its groups of digits are not thousands; correct it";
  if (cell.kind == Kind::word)
    return value + " is not a number; write a plain one such as -1234.5, without units, brackets or symbols";
  if (cell.mark != 0 && cell.mark != decimal && cell.may_be_group) {
    return fmt::format(
        "the '{1}' in {0} may mark decimals or thousands; name the decimal mark: --decimal {1} for decimals, "
        "or --decimal {2} for thousands",
        value, cell.mark, cell.mark == ',' ? '.' : ',');
  }
  if (cell.mark != 0 && decimal != 0 && cell.mark != decimal) {
    return fmt::format(
        "{} is written for the decimal mark '{}', but the file is read with '{}'; use one throughout "
        "(--decimal)",
        value, cell.mark, decimal);
  }
  const bool is_whole = cell.value == std::trunc(cell.value);
  return fmt::format("{} {} {}; correct it", value,
                     is_whole ? "is outside the range of" : "is not a whole number, as needed for",
                     to_string(dtype));
}

}  // namespace octavo::csv
