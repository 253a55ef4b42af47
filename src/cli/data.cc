#include "base/fail.h"
#include "base/text.h"
#include "cli/commands.h"
#include "data/csv/names.h"
#include "keras/json.h"

namespace octavo::cli {
namespace {

bool has_range(const ColumnSummary& column) {
  return (column.type == "integer" || column.type == "number") && column.distinct != 0;
}

void add_column(Config& field, const ColumnSummary& column) {
  field.set("type", column.type);
  field.set("missing", column.missing);
  field.set("invalid", column.invalid);
  if (column.invalid > 0) field.set("first_invalid", column.first_invalid);
  if (has_range(column)) {
    field.set("min", column.minimum);
    field.set("max", column.maximum);
  }
  field.set("distinct", column.distinct == none ? Config() : Config(column.distinct));
  field.set("commonest", Config::Object(column.commonest.begin(), column.commonest.end()));
}

Config as_json(const DataSummary& summary) {
  Config::List fields;
  for (const RecordField& field : summary.fields) {
    fields.emplace_back(Config::Object{
        {"name", field.name}, {"dtype", to_string(field.dtype)}, {"shape", to_config(field.shape)}});
  }
  for (std::size_t i = 0; i < summary.columns.size(); ++i) add_column(fields[i], summary.columns[i]);
  return Config::Object{{"format", summary.format},
                        {"count", summary.count},
                        {"files", summary.files},
                        {"skipped", summary.skipped},
                        {"fields", fields},
                        {"classes", Config::Object(summary.classes.begin(), summary.classes.end())}};
}

std::string describe_values(const ColumnSummary& column) {
  if (column.distinct == 0) return "";
  const std::string distinct = column.distinct == none ? "over " + with_commas(ColumnSummary::most_distinct)
                                                       : with_commas(column.distinct);
  if (has_range(column))
    return fmt::format("{:.15g} to {:.15g}, {} distinct", column.minimum, column.maximum, distinct);
  constexpr std::size_t line_room = 60;
  std::string text = distinct + " distinct";
  const char* separator = ": ";
  for (const auto& [value, count] : column.commonest) {
    if (text.size() > line_room) return text + ", ...";
    text += fmt::format("{}{} ({})", std::exchange(separator, ", "), shown(value), with_commas(count));
  }
  return text + (column.distinct > std::ssize(column.commonest) ? ", ..." : "");
}

void print_columns(const std::vector<ColumnSummary>& columns) {
  std::size_t width = std::string_view("column").size();
  for (const ColumnSummary& column : columns) width = std::max(width, column.name.size());
  constexpr const char* line = "{:<{}}  {:<7}  {:>9}  {}\n";
  fmt::print(line, "column", width, "type", "missing", "values");
  for (const ColumnSummary& column : columns)
    fmt::print(line, column.name, width, column.type, with_commas(column.missing), describe_values(column));
  for (const ColumnSummary& column : columns) {
    if (column.invalid == 0) continue;
    fmt::print("\n{} has {} cell(s) that cannot be read as numbers. The first is in {}\n", shown(column.name),
               with_commas(column.invalid), column.first_invalid);
  }
}

void print_fields(const DataSummary& summary) {
  std::size_t width = std::string_view("field").size();
  for (const RecordField& field : summary.fields) width = std::max(width, field.name.size());
  for (const auto& [name, count] : summary.classes) width = std::max(width, name.size());
  fmt::print("{:<{}}  {:<7}  shape\n", "field", width, "dtype");
  for (const RecordField& field : summary.fields)
    fmt::print("{:<{}}  {:<7}  {}\n", field.name, width, to_string(field.dtype), to_string(field.shape));
  if (!summary.classes.empty()) fmt::print("\n{:<{}}  records\n", "class", width);
  for (const auto& [name, count] : summary.classes)
    fmt::print("{:<{}}  {}\n", name, width, with_commas(count));
}

}  // namespace

void InspectCommand::run() const {
  const DataSummary summary = inspect_data(path, source);
  if (json) return fmt::print("{}\n", to_json(as_json(summary)));
  fmt::print("{}: {} records in {} file(s)", summary.format, with_commas(summary.count),
             with_commas(summary.files));
  fmt::print("{}\n\n", summary.skipped > 0 ? ", and " + with_commas(summary.skipped) + " skipped" : "");
  if (summary.columns.empty()) return print_fields(summary);
  print_columns(summary.columns);
}

void ConvertDataCommand::run() const {
  for (const std::filesystem::path& file : convert_data(path, out, options))
    fmt::print("{}\n", file.string());
}

}  // namespace octavo::cli
