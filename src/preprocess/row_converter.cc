#include "preprocess/row_converter.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/vectors.h"
#include "nn/outputs.h"
#include "preprocess/class_numbers.h"
#include "preprocess/image_files.h"
#include "preprocess/masks.h"

namespace octavo {
namespace {

FieldStep class_step(const ClassNumbers& number_of, std::int64_t width, bool sparse) {
  return [=](const Tensor& label) {
    if (label.size() != 1) refuse_record("it has {} labels where one is needed", label.size());
    const float number = number_of(Label(label, 0));
    if (width == 1) return Tensor(std::vector{number}, {1});
    if (number != std::floor(number))
      refuse_record("label {} has a fraction, so it is no class; correct it", number);
    if (sparse) return Tensor(std::vector{static_cast<std::int32_t>(number)}, {});
    std::vector<float> one_hot(width);
    one_hot[static_cast<std::size_t>(number)] = 1;
    return Tensor(std::move(one_hot), {width});
  };
}

/// Named classes are matched exactly, which floats could not do for large numbers.
DType label_dtype(const TargetRecipe& recipe, const RecordSource& source) {
  const DType stored = source.field(recipe.fields[0]).dtype;
  if (recipe.class_names.empty()) return stored == DType::string ? stored : float32;
  return source.kind == SourceKind::table ? DType::string : stored;
}

}  // namespace

RowConverter::RowConverter(const Model& model, const RecordSource& source,
                           const Preprocessing& preprocessing) {
  const auto add = [&](const InputRecipe& recipe, DType numbers, const FieldStep& step) {
    const bool is_in_a_file = recipe.is_image() || source.is_folder();
    requests_.push_back(
        {recipe.fields, recipe.is_numeric() ? numbers : DType::string, recipe.kind == "sequence"});
    steps_.push_back(is_in_a_file ? on_contents(step, source, preprocessing.layout) : step);
    is_costly_ = is_costly_ || is_in_a_file;
  };
  for (std::size_t i = 0; i < preprocessing.inputs.size(); ++i) {
    const InputRecipe& recipe = preprocessing.inputs[i];
    add(recipe, is_floating(model.inputs()[i].dtype()) ? float32 : int32, input_step(recipe));
  }
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i) {
    const TargetRecipe& recipe = preprocessing.targets[i];
    const RecordField& first = source.field(recipe.fields[0]);
    const LossTargets loss = loss_targets(model, i);
    const bool sparse = loss.kind == LossTargets::Kind::sparse;
    Shape row = subvector(model.outputs()[i].shape(), 1);
    if (const std::optional<InputRecipe>& decoding = recipe.decoding) {
      add(*decoding, float32,
          decoding->kind == "mask" ? mask_step(recipe, row, loss) : input_step(*decoding));
      continue;
    }
    const bool one_label =
        recipe.classifies && recipe.fields.size() == 1 && (first.shape.empty() || first.shape == Shape{1});
    requests_.push_back({recipe.fields, one_label ? label_dtype(recipe, source) : float32});
    if (one_label) {
      const ClassNumbers numbers(recipe.class_names, std::max<std::int64_t>(row[0], 2), loss,
                                 first.dtype != DType::string);
      steps_.push_back(class_step(numbers, row[0], sparse));
    } else {
      if (sparse && !row.empty()) row.pop_back();
      if (loss.kind == LossTargets::Kind::sequence) row = {none};
      steps_.emplace_back([row](const Tensor& values) { return in_shape(values, row); });
    }
  }
  if (const RecordField* weight = source.find("sample_weight");
      weight != nullptr && !preprocessing.targets.empty()) {
    requests_.push_back({{weight->name}});
    steps_.emplace_back([](const Tensor& value) { return in_shape(value, {}); });
  }
}

Tensors RowConverter::operator()(const Tensors& record) const {
  Tensors row;
  row.reserve(steps_.size());
  for (std::size_t i = 0; i < steps_.size(); ++i) row.push_back(steps_[i](record[i]));
  return row;
}

}  // namespace octavo
