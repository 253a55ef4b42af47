#include "preprocess/open_source.h"

#include <algorithm>

#include "base/fail.h"
#include "base/notice.h"
#include "data/csv/names.h"
#include "data/records/readers.h"
#include "io/standard_input.h"
#include "preprocess/image_folders.h"
#include "preprocess/preprocessing.h"

namespace octavo {
namespace {

bool wants_lines(const Model& model, const DataOptions& options, const Preprocessing& saved) {
  if (!options.inputs_only || !options.features.items.empty() || model.inputs().size() != 1) return false;
  if (is_set(options.source.csv) || (!options.text.empty() && options.text != "text")) return false;
  if (std::ranges::any_of(options.keep.items, [](const std::string& name) { return name != "text"; }))
    return false;
  return model.inputs()[0].dtype() == DType::string || !options.vocabulary.empty() ||
         std::ranges::any_of(saved.inputs, &InputRecipe::is_text);
}

/// Whether the first line is a header that names the model's text. In a file that is not called a table,
/// it must name the label too.
bool starts_as_table(const RecordSource& lines, const Model& model, const Preprocessing& saved) {
  const std::optional<Tensors> first =
      quietly_skipping(lines.read({{{"text"}, DType::string}})).iterator().next();
  const std::string line(first ? (*first)[0].as_string() : "");
  std::vector<std::string> keys;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = line.find_first_of(",;|\t\"", start);
    keys.push_back(column_key(line.substr(start, end - start)));
  }
  const auto names = [&](const std::vector<std::string>& fields) {
    return !fields.empty() && std::ranges::count(keys, column_key(fields[0])) > 0;
  };
  if (!names(saved.inputs.empty() ? model.input_names() : saved.inputs[0].fields) &&
      !(is_standard_input(lines.files[0]) && names({"text"})))
    return false;
  return is_standard_input(lines.files[0]) || (!saved.targets.empty() && names(saved.targets[0].fields));
}

csv::ReadOptions with_defaults(csv::ReadOptions given, const CsvOptions& saved) {
  given.decimal_is_inherited = given.decimal == 0;
  if (given.delimiter == 0) given.delimiter = saved.delimiter;
  if (given.decimal == 0) given.decimal = saved.decimal;
  if (!given.header_line) given.header_line = saved.header_line;
  return given;
}

/// Whether the first rows give the model's inputs when they are read in this way.
bool suits(const Paths& files, const csv::ReadOptions& csv, const Requests& inputs) {
  constexpr std::int64_t sample = 100;
  try {
    const SkipCounter bad;
    const Dataset first = table_source(files, csv, {})->read(inputs).take(sample);
    return count_records(quietly_skipping(first, bad), false) > bad.count();
  } catch (const InvalidInput&) {
    return false;
  }
}

Requests inputs_wanted(const DataOptions& options, const Preprocessing& saved) {
  Requests requests;
  if (!options.text.empty()) requests.push_back({{options.text}, DType::string});
  if (!options.features.items.empty()) requests.push_back({options.features.items, DType::string});
  if (!requests.empty()) return requests;
  for (const InputRecipe& input : saved.inputs)
    requests.push_back({input.fields, input.is_numeric() ? float32 : DType::string, false,
                        input.is_numeric() ? input.missing_values : std::vector<double>()});
  return requests;
}

}  // namespace

OpenedSource open_source(const Model& model, const std::string& path, const DataOptions& options) {
  const Preprocessing saved = saved_preprocessing(model);
  if (auto images = open_image_folders(model, path, options, saved)) return {images, options.source};
  SourceOptions layout = options.source;
  if (layout.record_bytes == 0 && !is_set(layout.csv) && saved.layout.record_bytes != 0 &&
      is_unrecognized(path)) {
    layout.record_bytes = saved.layout.record_bytes;
    layout.header_bytes = saved.layout.header_bytes;
    layout.label_bytes = saved.layout.label_bytes;
  }
  SourceUse use{.labelled = !options.inputs_only,
                .wants_lines = wants_lines(model, options, saved),
                .accounts_for_rows = options.inputs_only,
                .is_series = options.window > 0 || saved.window > 0};
  use.settle_table = [&](const Paths& files) {
    const csv::ReadOptions given = options.source.csv, both = with_defaults(given, saved.layout.csv);
    const Requests inputs = inputs_wanted(options, saved);
    const bool has_own_layout =
        is_set(saved.layout.csv) && !suits(files, both, inputs) && suits(files, given, inputs);
    const csv::ReadOptions chosen = has_own_layout ? given : both;
    layout.csv = static_cast<const CsvOptions&>(chosen);
    return chosen;
  };
  std::shared_ptr<const RecordSource> records = open_records(path, layout, use);
  if (records && records->kind == SourceKind::lines && starts_as_table(*records, model, saved)) {
    use.wants_lines = false;
    records = open_records(path, layout, use);
  }
  if (records && records->kind == SourceKind::lines && is_standard_input(path))
    notice("each line of standard input is read as one text; if it is a table, name the column (--text)");
  return {records, layout};
}

}  // namespace octavo
