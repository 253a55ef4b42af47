#include <cmath>

#include "base/fail.h"
#include "base/notice.h"
#include "data/records/named_arrays.h"
#include "data/records/record_source.h"
#include "data/run_files.h"
#include "data/tfrecord/shard_name.h"

namespace octavo {
namespace {

using Names = std::vector<std::string>;

/// The arrays of one split under their plain names, or all of them in a file without splits.
std::pair<Names, Dataset> array_rows(const std::string& path, const ConvertOptions& options) {
  const ArraySource arrays(path);
  const std::string suffix = options.split == Split::train ? "_train" : "_test";
  Names names;
  std::vector<Dataset> columns;
  for (const std::string& name : arrays.names()) {
    if (!name.ends_with(suffix)) continue;
    names.push_back(name.substr(0, name.size() - suffix.size()));
    columns.push_back(arrays.rows(name));
  }
  if (names.empty()) {
    if (options.split == Split::test) refuse("{}: it has no arrays whose names end in _test", path);
    names = arrays.names();
    for (const std::string& name : names) columns.push_back(arrays.rows(name));
  }
  if (!options.targets.empty()) {
    const ArraySource targets(options.targets);
    if (targets.names().size() != 1) refuse("{}: a file of targets must hold one array", options.targets);
    names.emplace_back("y");
    columns.push_back(targets.rows(targets.names()[0]));
  }
  if (names.empty()) refuse("{}: it holds no arrays", path);
  for (std::size_t i = 1; i < columns.size(); ++i) {
    if (columns[i].cardinality() == columns[0].cardinality()) continue;
    refuse("{}: '{}' has {} rows, but '{}' has {}", path, names[i], columns[i].cardinality(), names[0],
           columns[0].cardinality());
  }
  return {names, Dataset::zip(columns)};
}

std::pair<Names, Dataset> record_rows(const RecordSource& source) {
  Names names;
  for (const RecordField& field : source.fields) names.push_back(field.name);
  const Dataset records = read_whole_records(source);
  if (source.kind != SourceKind::images) return {names, records};
  const auto checked = [](const Tensors& record) {
    decode_image(record[0]);  // the bytes are kept as they are, but a broken image is found now
    return record;
  };
  return {names, records.map(checked, {autotune})};
}

/// A list of integers would take up to twice the room, and far longer to parse.
Tensor with_bytes_as_a_string(const Tensor& value) {
  if (value.dtype() != uint8 || value.size() <= 1) return value;
  return Tensor::from_string(
      {static_cast<const char*>(value.data()), static_cast<std::size_t>(value.size())});
}

/// A table's ids and timestamps can be too long for int32, and are then read as floats.
void note_rounding(const std::vector<std::pair<std::string, Tensor>>& cells) {
  constexpr float first_gap = 1 << 24;
  for (const auto& [name, cell] : cells) {
    if (cell.dtype() == float32 && std::abs(*static_cast<const float*>(cell.data())) > first_gap)
      notice(fmt::format("column '{}' has large numbers, of which float32 keeps about 7 digits", name));
  }
}

void require_distinct_files(const std::string& path, const std::filesystem::path& out,
                            const ConvertOptions& options) {
  RunFiles files;
  files.reads_data("the data", path, options.source);
  files.reads_data("the targets", options.targets, {});
  // Either form replaces the other.
  files.writes_series("the shards", out.parent_path() / ShardName(out).pattern());
  if (options.output.shard_bytes == 0 || std::filesystem::is_regular_file(out))
    files.writes("the output", out);
  files.require_distinct();
}

}  // namespace

std::vector<std::filesystem::path> convert_data(const std::string& path, const std::filesystem::path& out,
                                                const ConvertOptions& options) {
  TFRecordWriter writer(out, options.output);
  require_distinct_files(path, out, options);
  const std::shared_ptr<const RecordSource> source = open_for_copying(path, options.source);
  if (source && !options.targets.empty())
    refuse("{}: it is no array file, so it needs no file of targets", path);
  const bool is_decoded = source && (source->kind == SourceKind::table || source->kind == SourceKind::lines);
  if (!options.source.csv.encoding.empty() && !is_decoded)
    refuse("{}: it is copied as it is; only tables and files of lines are converted from an encoding", path);
  if (source && source->kind == SourceKind::tfrecord) {  // copied as they are, so that no feature is lost
    Dataset records = tfrecord_dataset(source->files);
    if (options.source.skip_bad_records) records = records.ignore_errors();
    for (DatasetIterator all = records.iterator(); const auto record = all.next();)
      writer.write(record->front().as_string());
    return writer.close();
  }
  auto [names, rows] = source ? record_rows(*source) : array_rows(path, options);
  if (options.source.skip_bad_records) rows = rows.ignore_errors();
  for (DatasetIterator all = rows.iterator(); const auto row = all.next();) {
    std::vector<std::pair<std::string, Tensor>> features;
    for (std::size_t i = 0; i < names.size(); ++i)
      features.emplace_back(names[i], with_bytes_as_a_string((*row)[i]));
    if (source && source->kind == SourceKind::table) note_rounding(features);
    writer.write(serialize_example(features));
  }
  return writer.close();
}

}  // namespace octavo
