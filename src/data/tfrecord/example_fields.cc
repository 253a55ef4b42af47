#include <algorithm>
#include <map>

#include "base/fail.h"
#include "data/tfrecord/example.h"
#include "data/tfrecord/records.h"
#include "data/tfrecord/serialized_tensor.h"
#include "octavo/tfrecord.h"

namespace octavo {
namespace {

constexpr std::int64_t most_records = 1000, most_bytes = 64 << 20;

struct Seen {
  DType dtype;
  Shape shape;  // with `none` where records differ
  std::int64_t records = 1;
};
using Survey = std::map<std::string, Seen>;

Seen seen_in(const StoredFeature& feature) {
  if (const std::optional<SerializedTensor> tensor = SerializedTensor::in(feature)) {
    // Only pixels stay bytes, so that other features can stand side by side.
    const bool widens = tensor->dtype() == uint8 && tensor->shape().size() < 2;
    return {widens ? int32 : tensor->dtype(), tensor->shape().empty() ? Shape{1} : tensor->shape()};
  }
  if (feature.kind == ListKind::bytes) return {DType::string, {feature.count()}};
  return {feature.kind == ListKind::floats ? float32 : int32, {feature.count()}};
}

Survey survey_of(std::string_view record) {
  std::vector<StoredFeature> features;
  split_example(record, features);
  Survey survey;
  for (const StoredFeature& feature : features)
    survey.insert_or_assign(std::string(feature.name), seen_in(feature));
  return survey;
}

/// A feature may leave only one size open.
Shape common_shape(Shape known, const Shape& other) {
  if (known.size() != other.size()) return {none};
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i] != other[i]) known[i] = none;
  }
  return std::ranges::count(known, none) > 1 || std::ranges::count(known, 0) > 0 ? Shape{none} : known;
}

void add(Survey& all, const Survey& record) {
  for (const auto& [name, seen] : record) {
    const auto [entry, is_new] = all.emplace(name, seen);
    if (is_new) continue;
    Seen& known = entry->second;
    ++known.records;
    known.shape = common_shape(known.shape, seen.shape);
    if (known.dtype == DType::string || seen.dtype == DType::string) continue;
    if (known.dtype == uint8 || seen.dtype == float32) known.dtype = seen.dtype;
  }
}

}  // namespace

std::vector<RecordField> example_fields(const Files& files) {
  Survey all;
  std::int64_t good = 0, bad = 0, bytes = 0;
  std::string first_damage;  // reading the data reports it, unless nothing here is whole
  const auto wants_more = [&] { return good + bad < most_records && bytes < most_bytes; };
  for (const std::string& path : match_files(files.items)) {
    if (!wants_more()) break;
    for (RecordReader reader(path); wants_more();) {
      try {
        const std::optional<std::string_view> record = reader.next();
        if (!record) break;
        bytes += std::ssize(*record);
        add(all, concerning(reader.place(), [&] { return survey_of(*record); }));
        ++good;
      } catch (const BadRecord& error) {
        if (bad++ == 0) first_damage = error.what();
      }
    }
  }
  if (all.empty() && bad > 0) throw BadRecord(first_damage);

  std::vector<RecordField> fields;
  for (const auto& [name, seen] : all) {
    const Shape shape = seen.records == good ? seen.shape : Shape{none};
    fields.push_back({name, seen.dtype, shape == Shape{1} ? Shape{} : shape});
  }
  return fields;
}

}  // namespace octavo
