#include "data/records/readers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/host_random.h"
#include "data/stage.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using Read = std::function<Dataset(const RecordSource&, const Requests&, const Paths&)>;

std::shared_ptr<RecordSource> make(SourceKind kind, Paths files, std::vector<RecordField> fields, Read read) {
  struct Source final : RecordSource {
    Dataset read(const Requests& requests, const Paths& paths) const override {
      return reader(*this, requests, paths);
    }
    Read reader;
  };
  const auto source = std::make_shared<Source>();
  source->kind = kind;
  source->files = std::move(files);
  source->fields = std::move(fields);
  source->reader = std::move(read);
  return source;
}

/// Joins each request's tensors, where `records` gives one for each of their fields in turn.
Dataset joined_by_request(const Dataset& records, const Requests& requests) {
  if (std::ranges::all_of(requests, [](const Request& request) { return request.fields.size() == 1; }))
    return records;
  return records.map([requests](const Tensors& values) {
    Tensors joined;
    auto value = values.begin();
    for (const Request& request : requests) {
      Tensors parts(value, value + std::ssize(request.fields));
      value += std::ssize(parts);
      if (parts.size() > 1) {
        for (Tensor& part : parts) part = host_reshape(part, {part.size()});
      }
      joined.push_back(host_concatenate(parts));
    }
    return joined;
  });
}

Dataset read_examples(const RecordSource& source, const Requests& requests, const Paths& paths) {
  std::vector<Feature> features;
  for (const Request& request : requests) {
    const auto is_integer = [&](const std::string& name) { return source.field(name).dtype == int32; };
    const bool integers = request.dtype != float32 && std::ranges::all_of(request.fields, is_integer);
    for (const std::string& name : request.fields) {
      const RecordField& field = source.field(name);
      features.push_back({field.name, field.dtype == int32 && !integers ? float32 : field.dtype,
                          request.any_length ? Shape{none} : field.shape});
    }
  }
  return joined_by_request(example_dataset(paths, features), requests);
}

Dataset read_folder(const RecordSource& source, const Requests& requests, const Paths& /*all of them*/) {
  std::vector<bool> wants_label;
  for (const Request& request : requests)
    wants_label.push_back(source.field(request.fields.at(0)).name == "label");
  const auto open = [folder = source.folder, wants_label] {
    return detail::make_stream([&, i = std::size_t{0}]() mutable -> std::optional<detail::Element> {
      if (i == folder.paths.size()) return std::nullopt;
      Tensors values;
      for (const bool label : wants_label)
        values.push_back(Tensor::from_string(label ? folder.class_names[folder.labels[i]] : folder.paths[i]));
      return detail::element_of(std::move(values), {std::make_shared<std::string>(folder.paths[i++])});
    });
  };
  return detail::make_source(open, std::ssize(source.folder.paths));
}

}  // namespace

std::shared_ptr<RecordSource> table_source(const Paths& files, const CsvOptions& options) {
  return make(SourceKind::table, files, csv_fields(files, options),
              [options](const RecordSource&, const Requests& requests, const Paths& paths) {
                std::vector<CsvColumns> columns;
                for (const Request& request : requests) columns.push_back({request.fields, request.dtype});
                return csv_dataset(paths, columns, options);
              });
}

std::shared_ptr<RecordSource> tfrecord_source(const Paths& files) {
  return make(SourceKind::tfrecord, files, example_fields(files), read_examples);
}

std::shared_ptr<RecordSource> fixed_length_source(const Paths& files, const SourceOptions& options) {
  constexpr std::int64_t most_labels = 1024;
  const std::int64_t labels = options.label_bytes, size = options.record_bytes;
  if (labels < 0 || labels >= size || labels > most_labels)
    refuse("a record of {} bytes cannot start with {} bytes of labels", size, labels);
  std::vector<RecordField> fields;
  for (std::int64_t i = 1; i <= labels; ++i)
    fields.push_back({labels == 1 ? "label" : fmt::format("label_{}", i), uint8});
  fields.push_back({"bytes", uint8, {size - labels}});
  return make(SourceKind::fixed_length, files, fields,
              [=](const RecordSource& source, const Requests& requests, const Paths& paths) {
                std::vector<std::int64_t> offsets;
                for (const Request& request : requests) {
                  for (const std::string& name : request.fields)
                    offsets.push_back(&source.field(name) - source.fields.data());
                }
                const auto cut = [=](const Tensor& record) {
                  Tensors parts;
                  for (const std::int64_t offset : offsets) {
                    parts.push_back(offset < labels ? host_reshape(host_rows(record, offset, 1), {})
                                                    : host_rows(record, labels, size - labels));
                  }
                  return parts;
                };
                return joined_by_request(
                    fixed_length_record_dataset(paths, size, {.header_bytes = options.header_bytes}).map(cut),
                    requests);
              });
}

std::shared_ptr<RecordSource> line_source(const Paths& files) {
  return make(SourceKind::lines, files, {{"text", DType::string}},
              [](const RecordSource&, const Requests& requests, const Paths& paths) {
                return text_line_dataset(paths).map(
                    [count = requests.size()](const Tensor& line) { return Tensors(count, line); });
              });
}

std::shared_ptr<RecordSource> folder_source(SourceKind kind, FolderFiles folder) {
  std::vector<RecordField> fields{{kind == SourceKind::images ? "image" : "text", DType::string}};
  if (!folder.labels.empty()) {
    fields.push_back({"label", DType::string});
    // Files are listed class by class, which would make a poor validation split and poor shards.
    HostRandom random(0, 0);
    for (std::int64_t i = std::ssize(folder.paths) - 1; i > 0; --i) {
      const std::int64_t other = random.below(i + 1);
      std::swap(folder.paths[i], folder.paths[other]);
      std::swap(folder.labels[i], folder.labels[other]);
    }
  }
  const auto source = make(kind, {}, fields, read_folder);
  source->folder = std::move(folder);
  return source;
}

}  // namespace octavo
