#include "preprocess/kept_fields.h"

#include <algorithm>

#include "base/fail.h"
#include "data/gather_rows.h"
#include "data/stages/transformation.h"

namespace octavo {
namespace {

using detail::Origin;

Dataset records_from(const Dataset& records, const std::vector<Origin>& origins) {
  return detail::transformed(
      quietly_skipping(records), Dataset::unknown, [&](detail::Stream input, std::uint64_t) {
        return detail::make_stream([&, input = std::move(input),
                                    wanted = origins.begin()]() mutable -> std::optional<detail::Element> {
          if (wanted == origins.end()) return std::nullopt;
          const Origin& origin = *wanted++;
          while (std::optional<detail::Element> record = input->next()) {
            if (record->origin.number == origin.number && *record->origin.file == *origin.file) return record;
          }
          refuse("{}: the fields to keep cannot be read from it (--keep)", origin.text());
        });
      });
}

}  // namespace

KeptFields kept_fields(const RecordSource& source, const std::vector<std::string>& names) {
  Requests requests;
  for (const std::string& name : names) {
    const RecordField field = concerning("--keep", [&] { return source.field(name); });
    if (std::ranges::count(field.shape, none) > 0)
      refuse("--keep: '{}' varies in length, so it cannot be a column", field.name);
    if (std::ranges::count(requests, std::vector{field.name}, &Request::fields) == 0)
      requests.push_back({{field.name}, source.kind == SourceKind::table ? DType::string : field.dtype});
  }
  if (requests.empty()) return nullptr;
  return [requests, records = source.read(requests)](const std::vector<Origin>& origins) {
    NamedArrays columns;
    for (const Tensor& values : gather_rows(records_from(records, origins)))
      columns.emplace_back(requests[columns.size()].fields[0], values);
    return columns;
  };
}

}  // namespace octavo
