#include "data/records/record_source.h"

#include <array>
#include <limits>

#include "base/text.h"
#include "data/csv/names.h"
#include "data/stages/transformation.h"

namespace octavo {

RecordSource::RecordSource(SourceKind source_kind, std::vector<std::string> paths,
                           std::vector<RecordField> all_fields)
    : kind(source_kind), files(std::move(paths)), fields(std::move(all_fields)) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    by_name_.emplace(fields[i].name, i);
    by_key_.emplace(column_key(fields[i].name), i);
  }
}

const RecordField* RecordSource::find(const std::string& name) const {
  if (const auto exact = by_name_.find(name); exact != by_name_.end()) return &fields[exact->second];
  const auto found = by_key_.find(column_key(name));
  return found == by_key_.end() ? nullptr : &fields[found->second];
}

const RecordField& RecordSource::field(const std::string& name) const {
  if (const RecordField* found = find(name)) return *found;
  refuse("it has no {} '{}', only: {}", kind == SourceKind::table ? "column" : "field", name, field_names());
}

std::string RecordSource::field_names() const {
  std::vector<std::string> names;
  for (const RecordField& field : fields) names.push_back(field.name);
  return join_first(names);
}

detail::RandomAccess RecordSource::index(const Requests& requests, bool /*keeps_bad_records*/) const {
  const Dataset all = read(requests);
  const std::int64_t count = all.cardinality();
  const auto read_some = [count, all](const detail::Selection& selection) {
    const Dataset chosen = detail::select_in_order(all, selection);
    return selection.seed ? chosen.shuffle(count, {.seed = *selection.seed + 1}) : chosen;
  };
  return {[count] { return count; }, read_some};
}

std::string format_name(SourceKind kind) {
  constexpr std::array names{"arrays",     "table",  "TFRecord", "fixed-length records",
                             "text lines", "images", "texts"};
  return names[static_cast<std::size_t>(kind)];
}

Dataset read_whole_records(const RecordSource& source) {
  Requests requests;
  for (const RecordField& field : source.fields) requests.push_back({{field.name}, field.dtype});
  const Dataset records = source.read(requests);
  if (!source.is_folder()) return records;
  return source.kind == SourceKind::texts ? load_texts(records)
                                          : records.map(
                                                [](Tensors record) {
                                                  record[0] = read_file(record[0]);
                                                  return record;
                                                },
                                                {autotune});
}

Dataset quietly_skipping(const Dataset& records, const SkipCounter& skipped) {
  return detail::transformed(records, Dataset::unknown, [skipped](detail::Stream input, std::uint64_t) {
    return detail::make_stream([skipped, input = std::move(input)] {
      while (true) {
        try {
          return input->next();
        } catch (const BadRecord&) {
          skipped.add();
        }
      }
    });
  });
}

std::int64_t count_records(const Dataset& records, bool skips_bad_records) {
  if (records.cardinality() >= 0) return records.cardinality();
  const SkipCounter bad;
  const Dataset counted = skips_bad_records ? quietly_skipping(records, bad) : records;
  const std::int64_t good = counted.stage().open(0)->skip(std::numeric_limits<std::int64_t>::max());
  return good + bad.count();
}

}  // namespace octavo
