#include "base/fail.h"
#include "base/text.h"
#include "cli/commands.h"
#include "keras/json.h"

namespace octavo::cli {
namespace {

Config as_json(const DataSummary& summary) {
  Config::List fields;
  for (const RecordField& field : summary.fields) {
    fields.emplace_back(Config::Object{
        {"name", field.name}, {"dtype", to_string(field.dtype)}, {"shape", to_config(field.shape)}});
  }
  return Config::Object{{"format", summary.format},
                        {"count", summary.count},
                        {"files", summary.files},
                        {"skipped", summary.skipped},
                        {"fields", fields},
                        {"classes", Config::Object(summary.classes.begin(), summary.classes.end())}};
}

}  // namespace

void InspectCommand::run() const {
  const DataSummary summary = inspect_data(path, source);
  if (json) return fmt::print("{}\n", to_json(as_json(summary)));
  fmt::print("{}: {} records in {} file(s)", summary.format, with_commas(summary.count),
             with_commas(summary.files));
  fmt::print("{}\n\n", summary.skipped > 0 ? ", and " + with_commas(summary.skipped) + " skipped" : "");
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

void ConvertDataCommand::run() const {
  for (const std::filesystem::path& file : convert_data(path, out, options))
    fmt::print("{}\n", file.string());
}

}  // namespace octavo::cli
