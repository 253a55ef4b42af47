#include "preprocess/time_order.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/fail.h"
#include "base/notice.h"
#include "data/csv/names.h"

namespace octavo {
namespace {

using Date = std::array<int, 3>;  // year, month and day
/// 01/02/2024 is either of two dates, so a column runs backwards only if it does under both readings.
using Readings = std::array<Date, 2>;

/// For three numbers with the year first or last. A time may follow.
std::optional<Readings> read_date(std::string_view text) {
  constexpr int least_year = 1000, most_days = 31;
  Date parts{};
  for (int& part : parts) {
    if (&part != parts.data() && text.find_first_of("-/.") != 0) return std::nullopt;
    text.remove_prefix(&part != parts.data());
    const auto [end, error] = std::from_chars(text.begin(), text.end(), part);
    if (error != std::errc()) return std::nullopt;
    text = {end, text.end()};
  }
  const auto [first, second, third] = parts;
  if (second > most_days || std::min(first, third) > most_days || std::max(first, third) < least_year)
    return std::nullopt;
  return first >= least_year ? Readings{parts, parts}
                             : Readings{Date{third, second, first}, Date{third, first, second}};
}

std::vector<std::string> date_columns(const RecordSource& table) {
  std::vector<std::string> texts, dates;
  for (const RecordField& field : table.fields) {
    if (field.dtype == DType::string) texts.push_back(field.name);
  }
  if (texts.empty()) return {};
  const std::optional<Tensors> first =
      quietly_skipping(table.read({{texts, DType::string}})).iterator().next();
  for (std::size_t i = 0; first && i < texts.size(); ++i) {
    if (read_date(first->front().strings()[i])) dates.push_back(texts[i]);
  }
  return dates;
}

std::optional<detail::Origin> first_step_back(const RecordSource& table, const std::string& file,
                                              const std::string& column) {
  const Dataset cells = quietly_skipping(table.read({{{column}, DType::string}}, {file}));
  Readings latest{};
  std::array<bool, 2> goes_back{};
  for (const detail::Stream rows = cells.stage().open(0);
       const std::optional<detail::Element> row = rows->next();) {
    const std::optional<Readings> date = read_date(row->packed.string(0, 0));
    if (!date) continue;
    for (std::size_t i = 0; i < latest.size(); ++i) goes_back[i] |= (*date)[i] < latest[i];
    if (goes_back[0] && goes_back[1]) return row->origin;
    latest = *date;
  }
  return std::nullopt;
}

}  // namespace

void note_time_order(const RecordSource& table) {
  const std::vector<std::string> columns = date_columns(table);
  if (columns.empty()) return;
  for (const std::string& file : table.files) {
    const auto rises = [&](const std::string& column) { return !first_step_back(table, file, column); };
    if (std::ranges::any_of(columns, rises)) continue;
    return notice(fmt::format(
        "{}: column {} goes back in time, but windows are cut in the order of the rows; sort them from the "
        "oldest to the newest, "
        "and give each series a file of its own",
        first_step_back(table, file, columns[0]).value_or(detail::Origin()).text(), shown(columns[0])));
  }
}

}  // namespace octavo
