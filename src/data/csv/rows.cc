#include "data/csv/rows.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/unicode.h"

namespace octavo::csv {
namespace {

using Fault = Row::Fault;
using Quotes = Dialect::Quotes;

constexpr unsigned char no_quote = 0xff;  // no UTF-8 text holds it

bool is_ascii(std::string_view text) {
  std::uint64_t all_bits = 0;
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    all_bits |= word;
  }
  for (const unsigned char byte : text) all_bits |= byte;
  return (all_bits & 0x8080'8080'8080'8080) == 0;
}

/// The place of the first line ending from `from` on, or else the size. It looks a little way at a time,
/// since a file may have none of one kind.
std::int64_t find_line_end(std::string_view bytes, std::size_t from) {
  constexpr std::size_t stride = 512;
  for (; from < bytes.size(); from += stride) {
    const std::string_view near = bytes.substr(from, stride);
    const std::size_t feed = near.find('\n'), end = std::min(feed, near.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return static_cast<std::int64_t>(from + end);
  }
  return std::ssize(bytes);
}

/// No table holds a zero byte, and UTF-16 is full of them.
bool is_table_text(std::string_view text) {
  return (is_ascii(text) || is_utf8(text)) && text.find('\0') == std::string_view::npos;
}

/// Gives what libcsv does for a line without quotes, several times faster.
void split_unquoted(std::string_view line, char delimiter, Row& row) {
  const auto is_space = [&](char letter) { return (letter == ' ' || letter == '\t') && letter != delimiter; };
  if (std::ranges::all_of(line, is_space)) return;
  row.text.resize(line.size());
  char *const first = row.text.data(), *to = first;
  for (auto from = line.begin();; ++from) {
    const char* const cell = to;
    from = std::find_if_not(from, line.end(), is_space);
    while (from != line.end() && *from != delimiter) *to++ = *from++;
    while (to != cell && is_space(to[-1])) --to;
    row.ends.push_back(to - first);
    if (from == line.end()) break;
  }
  row.text.resize(to - first);
}

}  // namespace

std::size_t Row::used() const {
  return text.empty() ? 0 : std::ranges::lower_bound(ends, ends.back()) - ends.begin() + 1;
}

std::string Row::fault_text(const std::string& encoding) const {
  const auto at_line = [&](std::string_view what) { return fmt::format("line {}: {}", fault_line, what); };
  if (fault == Fault::not_utf8 && !encoding.empty())
    return at_line(
        fmt::format("this is not {} text; name the encoding that the file has (--encoding)", encoding));
  if (fault == Fault::not_utf8 && text.find('\0') != std::string::npos)
    return at_line(
        "there is a zero byte, which is not text; remove it, save the file as UTF-8, or name its encoding "
        "(such as --encoding utf-16)");
  if (fault == Fault::not_utf8)
    return at_line(
        "this is not UTF-8 text; save the file as UTF-8, or name its encoding (such as --encoding cp1252)");
  if (fault == Fault::too_long)
    return at_line(fmt::format("the row is longer than the limit of {} MB", max_row_bytes >> 20));
  return at_line(fmt::format(
      R"(a quote opens here and is not closed {}; close it, and write a quote inside a cell as "")",
      fault == Fault::text_after_quote
          ? "at the end of its cell"
          : fmt::format("before the file ends or the row passes the limit of {} MB", max_row_bytes >> 20)));
}

RowReader::RowReader(InputStream& input, Dialect dialect)
    : input_(input), dialect_(dialect), place_{0, 1}, parser_(new csv_parser{}, [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), CSV_STRICT);
  csv_set_delim(parser_.get(), dialect.delimiter);
  csv_set_blk_size(parser_.get(), 256 << 10);
}

RowReader RowReader::looking_ahead(InputStream& input, Dialect dialect) {
  RowReader reader(input, dialect);
  reader.consumes_ = false;
  return reader;
}

bool RowReader::next(Row& row) {
  while (next_or_blank(row)) {
    if (!row.is_blank()) return true;
  }
  return false;
}

bool RowReader::next_or_blank(Row& row) {
  if (in_long_line_ && !consumes_) return false;
  if (std::exchange(in_long_line_, false)) skip_line();
  if (ends_at(place_)) return false;
  Place after = split(row);
  if (dialect_.quotes == Quotes::undecided) {
    decide_quotes(row);
    if (dialect_.quotes == Quotes::are_text) after = split(row);
  }
  in_long_line_ = row.fault == Fault::too_long;  // it is passed over only if the caller goes on
  row_bytes_ = input_.peek(0).substr(place_.offset, after.offset - place_.offset);
  if (!is_table_text(row_bytes_) && !in_long_line_) {
    row.fault = Fault::not_utf8;
    row.fault_line = row.line;
  }
  move_to(after);
  return true;
}

void RowReader::restart(std::int64_t line, Dialect dialect) {
  place_ = {0, line};
  dialect_ = dialect;
  csv_set_delim(parser_.get(), dialect.delimiter);
}

void RowReader::skip_to_line(std::int64_t line) {
  while (place_.line < line && !ends_at(place_)) skip_line();
}

/// A line of more than `most_bytes` is cut somewhere past that, and the place after it is in the same line.
RowReader::Line RowReader::line_at(const Place& place, std::int64_t most_bytes) {
  for (std::int64_t end = place.offset;;) {
    std::string_view bytes = input_.peek(end + 1);
    const bool file_ended = std::ssize(bytes) == end;
    end = find_line_end(bytes, end);
    const std::int64_t size = end - place.offset;
    if (size > most_bytes) return {bytes.substr(place.offset, size), {end, place.line}};
    if (end == std::ssize(bytes) && !file_ended) continue;
    if (!file_ended && bytes[end++] == '\r') {
      bytes = input_.peek(end + 1);
      end += bytes.substr(end).starts_with('\n');
    }
    return {bytes.substr(place.offset, size), {end, place.line + 1}};
  }
}

void RowReader::move_to(const Place& place) {
  place_ = place;
  if (consumes_) input_.consume(std::exchange(place_.offset, 0));
}

void RowReader::skip_line() {
  for (const std::int64_t line = place_.line; place_.line == line;) move_to(line_at(place_, 1 << 20).after);
}

/// Returns where the next row starts. After a bad quote that is the line below the one where it opened, so
/// that it takes no other rows with it.
RowReader::Place RowReader::split(Row& row) {
  row.text.clear();
  row.ends.clear();
  row.line = row.fault_line = place_.line;
  row.fault = Fault::sound;
  met_bare_quote_ = false;
  for (Place at = place_, after_opening;;) {
    const bool is_first = at.line == row.line;
    const Line line = line_at(at, max_row_bytes - (at.offset - place_.offset));
    if (line.after.line == at.line) {
      row.fault = is_first ? Fault::too_long : Fault::unclosed_quote;
      return is_first ? line.after : after_opening;
    }
    if (is_first && line.text.find('"') == std::string_view::npos) {
      split_unquoted(line.text, dialect_.delimiter, row);
      return line.after;
    }
    if (is_first) {
      csv_fini(parser_.get(), nullptr, nullptr, nullptr);
      csv_set_quote(parser_.get(), dialect_.quotes == Quotes::are_text ? no_quote : '"');
    }
    const std::size_t cells_before = row.size();
    const bool parsed = feed(line.text, row) && feed("\n", row);
    if (is_first || row.size() > cells_before) {
      row.fault_line = at.line;
      after_opening = line.after;
    }
    at = line.after;
    if (parsed && !parser_->quoted) return at;
    if (!parsed || ends_at(at)) {
      row.fault = parsed ? Fault::unclosed_quote : Fault::text_after_quote;
      return after_opening;
    }
  }
}

/// False if text follows a closing quote.
bool RowReader::feed(std::string_view text, Row& row) {
  const auto add_cell = [](void* cell, std::size_t size, void* to) {
    Row& filled = *static_cast<Row*>(to);
    filled.text.append(static_cast<const char*>(cell), size);
    filled.ends.push_back(filled.text.size());
  };
  const auto parse = [&](unsigned char options, std::size_t size) {
    csv_set_opts(parser_.get(), options);
    text.remove_prefix(csv_parse(parser_.get(), text.data(), size, add_cell, nullptr, &row));
    if (csv_error(parser_.get()) == CSV_ENOMEM) throw std::bad_alloc();
  };
  // Strict parsing also stops at a quote in a cell that began without one, as in 5" disk. That is text.
  for (parse(CSV_STRICT, text.size()); !text.empty(); parse(CSV_STRICT, text.size())) {
    if (parser_->quoted) return false;
    met_bare_quote_ = true;
    parse(0, 1);
  }
  return true;
}

void RowReader::decide_quotes(const Row& row) {
  if (row.fault == Fault::too_long) return;
  const auto holds = [&](char letter) { return row.text.find(letter) != std::string::npos; };
  if (met_bare_quote_ || row.fault != Fault::sound) {
    dialect_.quotes = Quotes::are_text;
  } else if (holds('"') || holds('\n') || holds(dialect_.delimiter)) {
    dialect_.quotes = Quotes::enclose;
  }
}

}  // namespace octavo::csv
