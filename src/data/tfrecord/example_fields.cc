#include <map>

#include "base/fail.h"
#include "data/tfrecord/example.h"
#include "data/tfrecord/records.h"
#include "octavo/tfrecord.h"

namespace octavo {
namespace {

constexpr std::int64_t most_records = 1000, most_bytes = 64 << 20;

struct Seen {
  ListKind kind;
  std::int64_t count;  // `none` where records differ
  std::int64_t records = 1;
};
using Survey = std::map<std::string, Seen>;

Survey survey_of(std::string_view record) {
  std::vector<StoredFeature> features;
  split_example(record, features);
  Survey survey;
  for (const StoredFeature& feature : features)
    survey.insert_or_assign(std::string(feature.name), Seen{feature.kind, feature.count()});
  return survey;
}

void add(Survey& all, const Survey& record) {
  for (const auto& [name, seen] : record) {
    const auto [entry, is_new] = all.emplace(name, seen);
    if (is_new) continue;
    Seen& known = entry->second;
    ++known.records;
    if (known.count != seen.count) known.count = none;
    if (known.kind == ListKind::integers && seen.kind == ListKind::floats) known.kind = seen.kind;
  }
}

DType dtype_for(ListKind kind) {
  if (kind == ListKind::bytes) return DType::string;
  return kind == ListKind::floats ? float32 : int32;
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
    const std::int64_t count = seen.records == good ? seen.count : none;
    fields.push_back({name, dtype_for(seen.kind), count == 1 ? Shape{} : Shape{count}});
  }
  return fields;
}

}  // namespace octavo
