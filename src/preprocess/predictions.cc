// Predictions in the words of the data that the model was trained on.

#include <algorithm>

#include "base/fail.h"
#include "base/notice.h"
#include "base/vectors.h"
#include "nn/outputs.h"
#include "octavo/data_files.h"
#include "preprocess/class_numbers.h"
#include "preprocess/file_rows.h"
#include "preprocess/preprocessing.h"

namespace octavo {
namespace {

std::vector<TargetRecipe> saved_targets(const Model& model) {
  std::vector<TargetRecipe> targets = saved_preprocessing(model).targets;
  targets.resize(model.outputs().size());
  return targets;
}

/// A model that is loaded only to predict has no loss, so the threshold of its loss was saved.
double threshold_of(const Model& model, std::size_t output, const TargetRecipe& saved) {
  const LossTargets loss = loss_targets(model, output);
  return loss.kind == LossTargets::Kind::unspecified ? saved.threshold : loss.threshold;
}

Tensor class_column(const std::vector<std::int64_t>& classes, const std::vector<std::string>& names) {
  std::vector<std::string> column;
  for (const std::int64_t number : classes)
    column.push_back(number == none               ? ""
                     : number < std::ssize(names) ? names[number]
                                                  : std::to_string(number));
  if (const auto first = std::ranges::find(classes, none); first != classes.end()) {
    notice(
        fmt::format("{} row(s), first row {}, have scores that are NaN, and so no class; check their values "
                    "and the model's weights",
                    std::ranges::count(classes, none), first - classes.begin() + 1));
  }
  return Tensor::from_strings(column);
}

NamedArrays origin_columns(std::span<const detail::Origin> origins) {
  if (origins.empty()) return {};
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

/// What an output's scores stand for, if they have names. A lone score serves two classes, so it has none.
std::vector<std::string> score_names(const TargetRecipe& target, const Tensor& scores) {
  if (scores.rank() != 2 || scores.dim(1) == 1 || scores.dtype() != float32) return {};
  const std::size_t width = scores.dim(1);
  if (!target.classifies) return target.fields.size() == width ? target.fields : std::vector<std::string>();
  std::vector<std::string> names = target.class_names;
  while (!names.empty() && names.size() < width) names.push_back(fmt::format("unused_{}", names.size()));
  return names.size() == width ? names : std::vector<std::string>();
}

NamedArrays scores_by_class(const Model& model, const Tensors& predictions) {
  const std::vector<TargetRecipe> targets = saved_targets(model);
  const NamedArrays outputs = name_predictions(model, predictions);
  NamedArrays columns;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<std::string> names = score_names(targets[i], predictions[i]);
    if (names.empty()) {
      columns.push_back(outputs[i]);
      continue;
    }
    const std::vector<float> scores = predictions[i].to_vector();
    for (std::size_t number = 0; number < names.size(); ++number) {
      std::vector<float> column;
      for (std::size_t at = number; at < scores.size(); at += names.size()) column.push_back(scores[at]);
      columns.emplace_back(outputs[i].first + "_" + names[number],
                           Tensor(std::move(column), {predictions[i].dim(0)}));
    }
  }
  return columns;
}

NamedArrays class_columns(const Model& model, const Tensors& predictions) {
  const std::vector<TargetRecipe> targets = saved_targets(model);
  const NamedArrays outputs = name_predictions(model, predictions);
  NamedArrays columns;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (!targets[i].classifies || predictions[i].rank() != 2) continue;
    const auto classes = likeliest_classes(predictions[i], threshold_of(model, i, targets[i]));
    columns.emplace_back(targets.size() == 1 ? "class" : outputs[i].first + "_class",
                         class_column(classes, targets[i].class_names));
  }
  return columns;
}

/// The kept fields have the first claim to their names.
NamedArrays after_their_sources(NamedArrays results, const Data& data) {
  if (!data.files) return results;
  const NamedArrays kept = data.files->kept_fields();
  const auto avoid_kept = [&](NamedArrays& columns, const char* prefix) {
    for (auto& column : columns) {
      while (std::ranges::count(kept, column.first, &NamedArrays::value_type::first) > 0)
        column.first.insert(0, prefix);
    }
  };
  NamedArrays origins = origin_columns(data.files->shown_origins());
  avoid_kept(origins, "source_");
  avoid_kept(results, "predicted_");
  return joined(joined(origins, kept), results);
}

}  // namespace

std::vector<std::string> class_names(const Model& model, std::size_t output) {
  if (output >= model.outputs().size()) refuse("the model has no output {}", output);
  return saved_targets(model)[output].class_names;
}

NamedArrays describe_predictions(const Model& model, const Tensors& predictions, const Data& data) {
  return after_their_sources(joined(class_columns(model, predictions), name_predictions(model, predictions)),
                             data);
}

NamedArrays tabulate_predictions(const Model& model, const Tensors& predictions, const Data& data) {
  return after_their_sources(joined(class_columns(model, predictions), scores_by_class(model, predictions)),
                             data);
}

}  // namespace octavo
