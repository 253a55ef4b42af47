// Predictions in the words of the data that the model was trained on.

#include <algorithm>

#include "base/fail.h"
#include "nn/network.h"
#include "octavo/data_files.h"
#include "train/files/file_rows.h"
#include "train/files/preprocessing.h"

namespace octavo {
namespace {

std::vector<TargetRecipe> saved_targets(const Model& model) {
  std::vector<TargetRecipe> targets = read_preprocessing(Network::of(model).preprocessing).targets;
  if (targets.size() != model.outputs().size()) targets.assign(model.outputs().size(), {});
  return targets;
}

Tensor likeliest_classes(const Tensor& scores, const TargetRecipe& target) {
  const std::vector<float> values = scores.to_vector();
  const std::int64_t width = scores.dim(-1);
  std::vector<std::string> classes;
  for (auto row = values.begin(); row != values.end(); row += width) {
    const std::size_t best = width == 1 ? *row > target.threshold : std::max_element(row, row + width) - row;
    classes.push_back(best < target.class_names.size() ? target.class_names[best] : std::to_string(best));
  }
  return Tensor::from_strings(classes);
}

NamedArrays origin_columns(const std::vector<detail::Origin>& origins) {
  std::vector<std::string> files;
  std::vector<std::uint32_t> numbers;
  for (const detail::Origin& origin : origins) {
    files.push_back(*origin.file);
    numbers.push_back(origin.number);
  }
  NamedArrays columns{{"file", Tensor::from_strings(files)}};
  if (origins[0].unit != nullptr)
    columns.emplace_back(origins[0].unit, Tensor(numbers, {std::ssize(numbers)}));
  return columns;
}

}  // namespace

std::vector<std::string> class_names(const Model& model, std::size_t output) {
  if (output >= model.outputs().size()) refuse("the model has no output {}", output);
  return saved_targets(model)[output].class_names;
}

NamedArrays describe_predictions(const Model& model, const Tensors& predictions, const Data& data) {
  const NamedArrays scores = name_predictions(model, predictions);
  NamedArrays columns;
  if (data.files && !data.files->origins().empty()) columns = origin_columns(data.files->origins());
  const std::vector<TargetRecipe> targets = saved_targets(model);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!targets[i].classifies || predictions[i].rank() != 2) continue;
    columns.emplace_back(targets.size() == 1 ? "class" : scores[i].first + "_class",
                         likeliest_classes(predictions[i], targets[i]));
  }
  columns.insert(columns.end(), scores.begin(), scores.end());
  return columns;
}

}  // namespace octavo
