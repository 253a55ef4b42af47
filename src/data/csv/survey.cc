#include "data/csv/survey.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <unordered_map>

#include "base/fail.h"
#include "base/notice.h"
#include "data/csv/names.h"
#include "data/csv/table_reader.h"

namespace octavo::csv {
namespace {

/// The different values of a column with their counts, until there are too many.
class DistinctValues {
 public:
  void add(std::string_view text) {
    if (are_too_many_) return;
    const auto [found, is_new] = by_hash_.try_emplace(std::hash<std::string_view>()(text));
    if (is_new) found->second.first = shortened(text);
    ++found->second.second;
    are_too_many_ = std::ssize(by_hash_) > ColumnSummary::most_distinct;
    if (are_too_many_) by_hash_.clear();
  }

  void describe(ColumnSummary& column) const {
    constexpr std::size_t most_listed = 10;
    column.distinct = are_too_many_ ? none : std::ssize(by_hash_);
    for (const auto& [hash, value] : by_hash_) column.commonest.push_back(value);
    std::ranges::sort(column.commonest, [](const Counted& one, const Counted& other) {
      return std::tie(other.second, one.first) < std::tie(one.second, other.first);
    });
    column.commonest.resize(std::min(column.commonest.size(), most_listed));
  }

 private:
  using Counted = std::pair<std::string, std::int64_t>;
  std::unordered_map<std::size_t, Counted> by_hash_;
  bool are_too_many_ = false;
};

/// Only the last cell settles whether a column holds numbers or text, so it is described as both.
class ColumnSurvey {
 public:
  void add(std::string_view text, const DecimalMark& decimal, const std::string& path, std::int64_t line) {
    const Cell cell = read_cell(text, decimal);
    counts_.add(cell);
    if (cell.kind == Cell::Kind::empty) {
      ++empty_;
      return;
    }
    texts_.add(text);
    if (cell.is_absent()) {
      ++marked_missing_;
    } else if (is_usable(cell, decimal.mark, float32)) {
      numbers_.add(text);
      range_ = {std::min(range_.first, cell.value), std::max(range_.second, cell.value)};
    } else if (invalid_++ == 0) {
      first_invalid_ = fmt::format("{}: line {}: {}", path, line, why_unusable(text, decimal, float32));
    }
  }

  bool holds_numbers() const { return counts_.are_numbers() || counts_.words == 0; }

  ColumnSummary summary(const std::string& name) const {
    if (!holds_numbers()) {
      ColumnSummary column{.name = name, .type = "text", .missing = empty_};
      texts_.describe(column);
      return column;
    }
    ColumnSummary column{.name = name,
                         .missing = empty_ + marked_missing_,
                         .invalid = invalid_,
                         .first_invalid = first_invalid_};
    column.type = counts_.numbers + invalid_ == 0 ? "empty" : counts_.all_integers ? "integer" : "number";
    if (range_.first <= range_.second) std::tie(column.minimum, column.maximum) = range_;
    numbers_.describe(column);
    return column;
  }

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  CellCounts counts_;
  DistinctValues texts_, numbers_;
  std::int64_t empty_ = 0, marked_missing_ = 0, invalid_ = 0;
  std::pair<double, double> range_{infinity, -infinity};
  std::string first_invalid_;
};

DType dtype_of(const ColumnSummary& column) {
  if (column.type == "text" || column.type == "empty") return DType::string;
  return column.type == "integer" && holds(int32, column.minimum) && holds(int32, column.maximum) ? int32
                                                                                                  : float32;
}

/// Null at the end. A bad row is counted and passed over, and so is other damage if the options allow it.
const Row* next_good_row(TableReader& table, const SourceOptions& options, std::int64_t& skipped) {
  constexpr std::int64_t most_named = 5;
  while (true) {
    try {
      return table.next();
    } catch (const BadRecord& error) {
      if (!options.skip_bad_records && dynamic_cast<const BadRow*>(&error) == nullptr) throw;
      if (++skipped <= most_named) notice(fmt::format("skipping {}", error.what()));
    }
  }
}

}  // namespace

void survey_tables(const std::vector<std::string>& paths, const SourceOptions& options,
                   DataSummary& summary) {
  std::vector<std::string> names;
  for (const RecordField& field : summary.fields) names.push_back(field.name);
  std::vector<ColumnSurvey> columns(names.size());
  for (const std::string& path : paths) {
    TableReader table(path, options.csv);
    Layout layout = table.layout();
    const std::vector<std::size_t> positions = concerning(path, [&] { return layout.find(names); });
    for (; const Row* const row = next_good_row(table, options, summary.skipped); ++summary.count) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const std::string_view text = (*row)[positions[i]];
        if (columns[i].holds_numbers()) layout.learn_decimal(text);
        columns[i].add(text, layout.decimal_in(positions[i]), path, row->line);
      }
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i)
    summary.fields[i].dtype = dtype_of(summary.columns.emplace_back(columns[i].summary(names[i])));
}

}  // namespace octavo::csv
