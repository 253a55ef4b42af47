#include "data/records/readers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/host_random.h"
#include "data/csv/columns.h"
#include "data/file_stream.h"
#include "data/random_access/formats.h"
#include "data/random_access/record_index.h"
#include "tensor/host.h"

namespace octavo {
namespace {

using detail::RandomAccess;
using detail::RecordFormat;
using detail::Selection;

/// A source whose files each hold many records.
class FileSource : public RecordSource {
 public:
  Dataset read(const Requests& requests, const Paths& paths) const final {
    const Plan planned = plan(requests);
    return planned.finish(planned.read(paths));
  }

  RandomAccess index(const Requests& requests, bool keeps_bad_records) const final {
    const Plan planned = plan(requests);
    const RandomAccess indexed = detail::indexed_records(files, planned.format, keeps_bad_records);
    return {indexed.count,
            [=](const Selection& selection) { return planned.finish(indexed.read(selection)); }};
  }

 protected:
  using RecordSource::RecordSource;

  /// Two ways to the same elements, and the way from those to what was requested.
  struct Plan {
    std::function<Dataset(const Paths&)> read;
    std::function<std::unique_ptr<RecordFormat>()> format;
    std::function<Dataset(const Dataset&)> finish = [](const Dataset& records) { return records; };
  };
  virtual Plan plan(const Requests& requests) const = 0;
};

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

class TableSource final : public FileSource {
 public:
  TableSource(const Paths& paths, const csv::ReadOptions& options, const SourceUse& use)
      : FileSource(SourceKind::table, paths, csv::table_fields(paths, options, use.blank_columns)),
        options_(options),
        accounts_for_rows_(use.accounts_for_rows),
        is_series_(use.is_series) {}

 private:
  Plan plan(const Requests& requests) const override {
    using enum csv::BlankRows;
    std::vector<CsvColumns> columns;
    for (const Request& request : requests)
      columns.push_back({request.fields, request.dtype, {}, request.missing_values});
    // An empty cell is a text, but no number. In a table of one column, it can only be a missing one.
    const bool takes_empty_cells = std::ranges::all_of(requests, [&](const Request& request) {
      return request.dtype == DType::string || (fields.size() == 1 && !request.missing_values.empty());
    });
    const csv::BlankRows blanks = is_series_            ? gaps
                                  : !accounts_for_rows_ ? ignored
                                  : takes_empty_cells   ? kept
                                                        : reported;
    return {[=, options = options_](const Paths& paths) {
              return csv::table_dataset(paths, columns, options, blanks);
            },
            [=, options = options_] { return detail::csv_format(columns, options); }};
  }

  csv::ReadOptions options_;
  bool accounts_for_rows_, is_series_;
};

class ExampleSource final : public FileSource {
 public:
  explicit ExampleSource(const Paths& paths)
      : FileSource(SourceKind::tfrecord, paths, example_fields(paths)) {}

 private:
  Plan plan(const Requests& requests) const override {
    std::vector<Feature> features;
    for (const Request& request : requests) {
      const auto is_integer = [&](const std::string& name) { return field(name).dtype == int32; };
      const bool integers = request.dtype != float32 && std::ranges::all_of(request.fields, is_integer);
      for (const std::string& name : request.fields) {
        const RecordField& found = field(name);
        features.push_back({found.name, found.dtype == int32 && !integers ? float32 : found.dtype,
                            request.any_length ? Shape{none} : found.shape});
      }
    }
    return {[=](const Paths& paths) { return example_dataset(paths, features); },
            [=] { return detail::example_format(features); },
            [=](const Dataset& records) { return joined_by_request(records, requests); }};
  }
};

std::vector<RecordField> fixed_length_fields(const SourceOptions& options) {
  constexpr std::int64_t most_labels = 1024;
  const std::int64_t labels = options.label_bytes, size = options.record_bytes;
  if (labels < 0 || labels >= size || labels > most_labels)
    refuse("a record of {} bytes cannot start with {} bytes of labels", size, labels);
  std::vector<RecordField> fields;
  for (std::int64_t i = 1; i <= labels; ++i)
    fields.push_back({labels == 1 ? "label" : fmt::format("label_{}", i), uint8});
  fields.push_back({"bytes", uint8, {size - labels}});
  return fields;
}

class FixedLengthSource final : public FileSource {
 public:
  FixedLengthSource(const Paths& paths, const SourceOptions& options)
      : FileSource(SourceKind::fixed_length, paths, fixed_length_fields(options)), options_(options) {}

 private:
  Plan plan(const Requests& requests) const override {
    const std::int64_t labels = options_.label_bytes, size = options_.record_bytes;
    const FixedLengthOptions layout{.header_bytes = options_.header_bytes};
    std::vector<std::int64_t> offsets;
    for (const Request& request : requests) {
      for (const std::string& name : request.fields) offsets.push_back(&field(name) - fields.data());
    }
    const auto cut = [=](const Tensor& record) {
      Tensors parts;
      for (const std::int64_t offset : offsets) {
        parts.push_back(offset < labels ? host_reshape(host_rows(record, offset, 1), {})
                                        : host_rows(record, labels, size - labels));
      }
      return parts;
    };
    return {[=](const Paths& paths) { return fixed_length_record_dataset(paths, size, layout); },
            [=] { return detail::fixed_length_format(size, layout); },
            [=](const Dataset& records) { return joined_by_request(records.map(cut), requests); }};
  }

  SourceOptions options_;
};

class LineSource final : public FileSource {
 public:
  LineSource(const Paths& paths, std::string encoding)
      : FileSource(SourceKind::lines, paths, {{"text", DType::string}}), encoding_(std::move(encoding)) {}

 private:
  Plan plan(const Requests& requests) const override {
    const auto repeat = [count = requests.size()](const Tensor& line) { return Tensors(count, line); };
    const auto format = [encoding = encoding_] { return detail::text_line_format(encoding); };
    return {[=](const Paths& paths) { return detail::read_files_in_turn(paths, format()); }, format,
            [=](const Dataset& lines) { return lines.map(repeat); }};
  }

  std::string encoding_;
};

class FolderSource final : public RecordSource {
 public:
  FolderSource(SourceKind images_or_texts, std::vector<RecordField> all_fields, FolderFiles listing)
      : RecordSource(images_or_texts, {}, std::move(all_fields)) {
    folder = std::move(listing);
  }

  Dataset read(const Requests& requests, const Paths& /*all of them*/) const override {
    std::vector<bool> wants_label;
    for (const Request& request : requests)
      wants_label.push_back(field(request.fields.at(0)).name == "label");
    const auto open = [listing = folder, wants_label] {
      return detail::make_stream([&, i = std::size_t{0}]() mutable -> std::optional<detail::Element> {
        if (i == listing.paths.size()) return std::nullopt;
        Tensors values;
        for (const bool label : wants_label)
          values.push_back(
              Tensor::from_string(label ? listing.class_names[listing.labels[i]] : listing.paths[i]));
        return detail::element_of(std::move(values), {std::make_shared<std::string>(listing.paths[i++])});
      });
    };
    return detail::make_source(open, std::ssize(folder.paths));
  }
};

}  // namespace

std::shared_ptr<RecordSource> table_source(const Paths& files, const csv::ReadOptions& options,
                                           const SourceUse& use) {
  return std::make_shared<TableSource>(files, options, use);
}

std::shared_ptr<RecordSource> tfrecord_source(const Paths& files) {
  return std::make_shared<ExampleSource>(files);
}

std::shared_ptr<RecordSource> fixed_length_source(const Paths& files, const SourceOptions& options) {
  return std::make_shared<FixedLengthSource>(files, options);
}

std::shared_ptr<RecordSource> line_source(const Paths& files, const std::string& encoding) {
  return std::make_shared<LineSource>(files, encoding);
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
  return std::make_shared<FolderSource>(kind, fields, std::move(folder));
}

}  // namespace octavo
