#include "cli/suggestions.h"

#include <sstream>

#include "base/text.h"
#include "nn/serialization.h"

namespace octavo::cli {
namespace {

std::vector<std::string> names_of(const Factories& classes, std::string (*spell)(std::string_view)) {
  std::vector<std::string> names;
  for (const auto make : classes) names.push_back(spell(make()->class_name()));
  return names;
}

}  // namespace

Suggestions suggestions_for(const Parameter& parameter) {
  using enum Suggestions::Kind;
  const std::string& value = parameter.value;
  if (value == "FILE") return {files};
  if (value == "DIR") return {folders};
  if (value == "KIND") return {words, {"auto", "cpu", "xla-cpu", "gpu", "tpu"}};
  if (value == "OPTIMIZER") return {words, names_of(optimizer_classes(), lowercase)};
  if (value == "LOSS,...") return {list_of_words, names_of(loss_classes(), snake_case)};
  // Only the usual ones: many metrics need options, and there are dozens of TPU slices.
  if (value == "METRIC,...")
    return {list_of_words, {"accuracy", "auc", "precision", "recall", "f1_score", "mae", "mse", "none"}};
  if (value == "TPU")
    return {words, {"v2-8", "v3-8", "v4-8", "v5e-1", "v5e-4", "v5e-8", "v5p-8", "v6e-1", "v6e-4", "v6e-8"}};
  if (value.find('|') == std::string::npos) return {};
  Suggestions choices{words};
  std::istringstream items(value);
  for (std::string item; std::getline(items, item, '|');) choices.words.push_back(item);
  return choices;
}

}  // namespace octavo::cli
