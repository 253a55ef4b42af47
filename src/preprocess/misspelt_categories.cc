#include "preprocess/misspelt_categories.h"

#include <map>
#include <set>

#include "base/fail.h"
#include "base/notice.h"
#include "data/csv/names.h"
#include "nn/network.h"
#include "octavo/layers/categorical.h"

namespace octavo {
namespace {

std::optional<Layer> lookup_after(const Model& model, std::size_t input) {
  for (const detail::LayerCall* call : Network::of(model).calls) {
    for (std::size_t i = 0; i < call->inputs.size(); ++i) {
      if (&call->inputs[i].call() != &model.inputs()[input].call()) continue;
      if (call->layer.class_name() == "StringLookup") return call->layer;
      const std::optional<Model> nested = Model::from_layer(call->layer);
      if (std::optional<Layer> found = nested ? lookup_after(*nested, i) : std::nullopt) return found;
    }
  }
  return std::nullopt;
}

std::set<std::string> first_values(const RecordSource& table, const std::vector<std::string>& columns) {
  constexpr std::int64_t sample = 1000;
  std::set<std::string> values;
  const Dataset first = quietly_skipping(table.read({{columns, DType::string}}).take(sample));
  for (DatasetIterator rows = first.iterator(); const std::optional<Tensors> row = rows.next();) {
    for (const std::string_view value : row->front().strings()) values.emplace(value);
  }
  return values;
}

void note_misspelling(const Layer& lookup, std::set<std::string> values) {
  const std::vector<std::string> vocabulary = get_vocabulary(lookup);
  for (const std::string& token : vocabulary) values.erase(token);
  if (values.empty()) return;
  std::map<std::string, std::string> unknown;  // by their keys
  for (const std::string& value : values) unknown.emplace(category_key(value), value);
  for (const std::string& token : vocabulary) {
    const auto alike = unknown.find(category_key(token));
    if (alike == unknown.end()) continue;
    return notice(
        fmt::format("layer '{}' knows {}, but the table spells it {}, which counts as an unknown category; "
                    "spell the two alike, down to "
                    "letter case, spaces and the Unicode form of accents",
                    lookup.name(), shown(token), shown(alike->second)));
  }
}

}  // namespace

void note_misspelt_categories(const Model& model, const RecordSource& table,
                              const Preprocessing& preprocessing) {
  for (std::size_t i = 0; i < preprocessing.inputs.size(); ++i) {
    if (preprocessing.inputs[i].kind != "strings") continue;
    if (const std::optional<Layer> lookup = lookup_after(model, i))
      note_misspelling(*lookup, first_values(table, preprocessing.inputs[i].fields));
  }
}

}  // namespace octavo
