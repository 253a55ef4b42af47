#include "data/csv/layout.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "data/csv/cells.h"
#include "data/csv/header.h"
#include "data/csv/names.h"

namespace octavo::csv {
namespace {

constexpr std::size_t max_columns = 1'000'000;

/// The first rows, as one delimiter splits them.
struct Reading {
  std::span<const Row> table() const { return std::span(rows).subspan(top); }

  Dialect dialect;
  std::vector<Row> rows{};
  std::size_t top = 0;
};

Reading read_start(InputStream& input, Dialect dialect, std::int64_t first_line, const CsvOptions& options) {
  // Long rows get more room, since a few are needed to tell anything.
  const auto has_enough = [](std::size_t rows, std::int64_t bytes) {
    return rows >= 1000 || bytes > (rows >= 8 ? 256 << 10 : 4 << 20);
  };
  RowReader reader = RowReader::looking_ahead(input, dialect);
  reader.skip_to_line(first_line);
  const std::int64_t start = reader.bytes_ahead();
  Reading reading{dialect};
  for (Row row; !has_enough(reading.rows.size(), reader.bytes_ahead() - start) && reader.next(row);)
    reading.rows.push_back(row);
  if (reader.dialect().quotes != dialect.quotes)  // the rows above the one that decided may change
    return read_start(input, reader.dialect(), first_line, options);
  if (reading.rows.empty() || options.header_line > 0) return reading;
  reading.top = options.header_line ? find_first_values(reading.rows) : find_top(reading.rows);
  return reading;
}

/// The rows that fit count, and count more if they are numbers: 1,5;2,5 fits both a comma and a semicolon.
double plausibility(const Reading& reading) {
  const std::span<const Row> table = reading.table();
  if (table.empty() || table[0].used() < 2) return 0;
  const std::size_t columns = std::min<std::size_t>(table[0].used(), 32);
  double score = 0;
  for (const Row& row : table) {
    if (!fits_under(table[0], row)) continue;
    double numbers = 0;
    for (std::size_t i = 0; i < columns; ++i) numbers += read_cell(row[i]).is_number();
    score += 1 + numbers / static_cast<double>(columns);
  }
  return score;
}

/// The delimiter that a first line such as "sep=;" names for Excel, or 0.
char declared_delimiter(std::string_view start) {
  if (start.starts_with('"')) start.remove_prefix(1);
  if (start.size() < 6 || lowercase(start.substr(0, 4)) != "sep=") return 0;
  const bool is_alone = std::string{'\r', '\n', '"', ',', start[4]}.find(start[5]) != std::string::npos;
  return is_alone && can_delimit(start[4]) ? start[4] : '\0';
}

Reading best_reading(InputStream& input, const CsvOptions& options) {
  const char declared = declared_delimiter(input.peek(8));
  const std::int64_t first_line = options.header_line > 0 ? *options.header_line : declared != 0 ? 2 : 1;
  const auto read_with = [&](char delimiter) {
    const auto quotes = delimiter == '\t' ? Dialect::Quotes::undecided : Dialect::Quotes::enclose;
    return read_start(input, {delimiter, quotes}, first_line, options);
  };
  if (options.delimiter != 0) return read_with(options.delimiter);
  if (declared != 0) return read_with(declared);

  Reading best = read_with(',');
  double best_score = plausibility(best);
  char rival = 0;
  for (const char delimiter : {';', '|', '\t'}) {
    if (input.peek(0).find(delimiter) == std::string_view::npos) continue;
    Reading reading = read_with(delimiter);
    const double score = plausibility(reading);
    if (score == 0 || score < best_score) continue;
    rival = score == best_score && delimiter != '\t' ? best.dialect.delimiter : '\0';  // text holds no tabs
    best = std::move(reading);
    best_score = score;
  }
  // One column with decimal commas has no delimiter, so any other serves.
  if (options.decimal == ',' && best.dialect.delimiter == ',' && !best.rows.empty()) {
    Reading whole = read_with(';');
    if (!whole.rows.empty() && read_cell(whole.rows.back()[0]).mark == ',' && whole.rows.back().size() == 1 &&
        best.rows.back().size() == 2)
      return whole;
  }
  if (rival != 0) {
    refuse("{}: both '{}' and '{}' could separate the columns; say which does (--delimiter)", input.path(),
           rival, best.dialect.delimiter);
  }
  return best;
}

struct MarkCounts {
  std::int64_t points = 0, commas = 0;
};

/// Of the numbers that can have only that decimal mark. A column of text has none, whatever its cells look
/// like.
MarkCounts count_marks(const Layout& layout, std::size_t column) {
  CellCounts cells;
  MarkCounts marks;
  for (const Row& row : layout.first_rows) {
    const Cell cell = read_cell(row[column]);
    cells.add(cell);
    if (cell.shows_mark()) ++(cell.mark == '.' ? marks.points : marks.commas);
  }
  return cells.are_numbers() ? marks : MarkCounts();
}

char likeliest_decimal(const std::vector<MarkCounts>& columns, char delimiter) {
  std::int64_t points = 0, commas = 0;
  for (const MarkCounts& column : columns) {
    points += column.points;
    commas += column.commas;
  }
  if (delimiter == ',') return commas > 0 && points == 0 ? ',' : '.';
  if (points + commas == 0) return 0;
  return commas > points ? ',' : '.';
}

/// A wrong guess at thousands would multiply a column by 1,000, so only the user or the column itself can
/// show them.
void find_marks(Layout& layout, const ReadOptions& options) {
  std::vector<MarkCounts> columns;
  for (std::size_t i = 0; i < layout.names.size(); ++i) columns.push_back(count_marks(layout, i));
  layout.decimal =
      options.decimal != 0 ? options.decimal : likeliest_decimal(columns, layout.dialect.delimiter);
  const bool is_told = options.decimal != 0 && !options.decimal_is_inherited;
  for (const MarkCounts& column : columns) {
    const bool has_commas = layout.decimal == '.' && column.points > 0 && column.commas == 0;
    const bool has_points =
        layout.decimal == ',' && column.commas > 0 && column.points == 0 && layout.dialect.delimiter != ',';
    layout.has_thousands.push_back(is_told || has_commas || has_points);
  }
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 40;
  std::vector<std::string> items;
  for (const std::string& name : names) {
    if (!name.empty() && items.size() < most) items.push_back(shown(name));
  }
  return join(items) + (names.size() > most ? fmt::format(", ... ({} in all)", names.size()) : "");
}

std::vector<std::string> names_in(const Row& header) {
  std::vector<std::string> names;
  for (std::size_t i = 0, used = header.used(); i < used; ++i) {
    const bool after_hash = i == 0 && header[0].starts_with("# ");  // as NumPy writes a header
    const std::string_view name = trimmed(header[i].substr(after_hash));
    names.emplace_back(name.starts_with("Unnamed: ") ? "" : name);  // pandas's word for a nameless column
  }
  std::unordered_map<std::string, std::size_t> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    const auto [earlier, is_new] = seen.emplace(column_key(names[i]), i);
    if (is_new) continue;
    refuse(
        "line {}: columns {} and {} are both named {}; rename one, or say which line has the names "
        "(--header-line). The columns are {}",
        header.line, earlier->second + 1, i + 1, shown(names[i]), listed(names));
  }
  return names;
}

Layout layout_of(const Reading& reading, const ReadOptions& options) {
  if (options.header_line > 0 && (reading.rows.empty() || reading.rows[0].line != options.header_line))
    refuse("line {} holds no names of columns (--header-line)", *options.header_line);
  if (reading.rows.empty()) refuse("the file has no rows");
  for (std::size_t i = 0; i <= reading.top; ++i) {
    const Row& row = reading.rows[i];
    if (row.fault == Row::Fault::not_utf8 || (i == reading.top && !row.is_split()))
      refuse("{}", row.fault_text(options.encoding));
  }
  const std::span<const Row> table = reading.table();
  const Row& top = table[0];
  if (top.size() > max_columns)
    refuse("line {} has more than the limit of {} columns", top.line, with_commas(max_columns));

  Layout layout;
  layout.dialect = reading.dialect;
  layout.top_line = top.line;
  layout.width = top.size();
  layout.has_header = options.header_line ? *options.header_line > 0 : starts_with_names(table);
  if (layout.has_header) {
    layout.names = names_in(top);
  } else {
    std::size_t used = 0;
    for (const Row& row : table) used = std::max(used, row.size() == top.size() ? row.used() : 0);
    for (std::size_t i = 1; i <= used; ++i) layout.names.push_back(std::to_string(i));
  }
  for (const Row& row : table.subspan(layout.has_header)) {
    if (row.fault == Row::Fault::sound && layout.accepts(row)) layout.first_rows.push_back(row);
  }
  find_marks(layout, options);
  return layout;
}

}  // namespace

bool can_delimit(char letter) {
  return static_cast<signed char>(letter) > 0 && letter != '"' && letter != '\n' && letter != '\r';
}

void Layout::learn_decimal(std::string_view cell) {
  if (decimal != 0 || std::ranges::none_of(cell, [](char letter) { return letter == '.' || letter == ','; }))
    return;
  if (const Cell number = read_cell(cell); number.shows_mark()) decimal = number.mark;
}

std::vector<std::size_t> Layout::find(const std::vector<std::string>& wanted) const {
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) positions.emplace(column_key(names[i]), i);
  }
  std::vector<std::size_t> found;
  for (const std::string& name : wanted) {
    const auto position = positions.find(column_key(name));
    if (position == positions.end() && !has_header) {
      refuse("no column is named {}; the file is read without a header (--header-line), so they are {}",
             shown(name), listed(names));
    }
    if (position == positions.end()) {
      refuse(
          "no column is named {}; line {} names {}. If those are not the names, give their line "
          "(--header-line, 0 for none) or the delimiter (--delimiter)",
          shown(name), top_line, listed(names));
    }
    found.push_back(position->second);
  }
  return found;
}

Layout find_layout(InputStream& input, const ReadOptions& options) {
  constexpr std::string_view byte_order_mark = "\ufeff";
  if (input.peek(byte_order_mark.size()).starts_with(byte_order_mark)) input.consume(byte_order_mark.size());
  const Reading reading = best_reading(input, options);
  Layout layout = concerning(input.path(), [&] { return layout_of(reading, options); });
  if (!std::ranges::all_of(std::span(reading.rows).first(reading.top), is_comment)) {
    notice(fmt::format("{}: the lines above line {} are taken for a title (--header-line)", input.path(),
                       layout.top_line));
  }
  return layout;
}

}  // namespace octavo::csv
