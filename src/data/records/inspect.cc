#include <algorithm>

#include "base/fail.h"
#include "data/csv/survey.h"
#include "data/records/named_arrays.h"
#include "data/records/record_source.h"
#include "data/stage.h"

namespace octavo {
namespace {

DataSummary inspect_arrays(const std::string& path) {
  const ArraySource arrays(path);
  DataSummary summary{.format = arrays.format_name(), .fields = {}, .files = 1, .classes = {}};
  for (const std::string& name : arrays.names()) {
    const RecordField& field = summary.fields.emplace_back(arrays.describe(name));
    if (!field.shape.empty()) summary.count = std::max(summary.count, field.shape[0]);
  }
  return summary;
}

/// Sizes in which records differ become `none`.
void merge_shape(Shape& common, const Shape& shape, bool is_first) {
  if (is_first) common = shape;
  for (std::size_t i = 0; i < common.size(); ++i) {
    if (common.size() != shape.size() || common[i] != shape[i]) common[i] = none;
  }
}

}  // namespace

DataSummary inspect_data(const std::string& path, const SourceOptions& options) {
  const std::shared_ptr<const RecordSource> source = open_for_copying(path, options);
  if (!source) return inspect_arrays(path);
  const FolderFiles& folder = source->folder;
  DataSummary summary{format_name(source->kind),
                      source->fields,
                      0,
                      std::ssize(source->files) + std::ssize(folder.paths),
                      0,
                      {}};
  if (source->kind == SourceKind::table) {
    csv::survey_tables(source->files, options, summary);
    return summary;
  }
  for (std::size_t i = 0; i < folder.class_names.size(); ++i)
    summary.classes.emplace_back(folder.class_names[i],
                                 std::ranges::count(folder.labels, static_cast<std::int32_t>(i)));

  const bool images = source->kind == SourceKind::images;
  Dataset records = read_whole_records(*source);
  if (images) {
    summary.fields[0].dtype = uint8;
    records = records.map([](const Tensors& record) { return decode_image(record[0], {.channels = 0}); },
                          {autotune});
  }
  const SkipCounter bad;
  if (options.skip_bad_records) records = records.ignore_errors(bad);
  for (DatasetIterator all = records.iterator(); const auto record = all.next(); ++summary.count) {
    if (images) merge_shape(summary.fields[0].shape, record->front().shape(), summary.count == 0);
  }
  summary.skipped = folder.strays + bad.count();
  return summary;
}

}  // namespace octavo
