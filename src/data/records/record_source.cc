#include "data/records/record_source.h"

#include <algorithm>

#include "base/text.h"
#include "data/csv/names.h"
#include "data/stages/transformation.h"

namespace octavo {

const RecordField* RecordSource::find(const std::string& name) const {
  auto found = std::ranges::find(fields, name, &RecordField::name);
  if (found == fields.end())
    found = std::ranges::find_if(
        fields, [&](const RecordField& field) { return same_column_name(field.name, name); });
  return found == fields.end() ? nullptr : &*found;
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

}  // namespace octavo
