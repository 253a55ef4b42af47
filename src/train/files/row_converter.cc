#include "train/files/row_converter.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "data/csv/names.h"
#include "ir/graph.h"
#include "nn/losses/common.h"
#include "nn/outputs.h"
#include "tensor/host.h"
#include "train/files/texts.h"

namespace octavo {
namespace {

using Step = std::function<Tensor(const Tensor&)>;

/// Calls `use` with a pointer to a tensor's numbers. A row is too small to repay a compiled operation.
template <class Use>
auto with_numbers(const Tensor& tensor, const Use& use) {
  if (tensor.dtype() == float32) return use(static_cast<const float*>(tensor.data()));
  if (tensor.dtype() == int32) return use(static_cast<const std::int32_t*>(tensor.data()));
  return use(static_cast<const std::uint8_t*>(tensor.data()));
}

Tensor scaled(const Tensor& values, double scale) {
  if (scale == 1) return values;
  return make_host_tensor(float32, values.shape(), [&](std::byte* to) {
    with_numbers(values, [&](const auto* from) {
      std::transform(
          from, from + values.size(), reinterpret_cast<float*>(to),
          [factor = static_cast<float>(scale)](auto value) { return static_cast<float>(value) * factor; });
    });
  });
}

/// One open size takes what is left.
Tensor in_shape(const Tensor& values, Shape shape) {
  if (const auto open = std::ranges::find(shape, none); open != shape.end()) {
    *open = 1;
    *open = values.size() / std::max<std::int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != values.size())
    refuse_record("it has {} values where shape {} is needed", values.size(), to_string(shape));
  return values.shape() == shape ? values : host_reshape(values, shape);
}

Tensor front_padded(const Tensor& sequence, const Shape& shape) {
  return in_shape(pad_sequences({sequence}, {.maxlen = element_count(shape)}), shape);
}

Tensor raw_elements(const Tensor& field, const Shape& shape) {
  const std::string_view bytes = field.as_string();
  const DType dtype = std::ssize(bytes) == element_count(shape) ? uint8 : float32;
  if (bytes.size() != element_count(shape) * size_of(dtype))
    refuse_record("its {} bytes are no row of shape {}", bytes.size(), to_string(shape));
  return make_host_tensor(dtype, shape,
                          [&](std::byte* to) { std::ranges::copy(bytes, reinterpret_cast<char*>(to)); });
}

Step input_step(const InputRecipe& recipe, const RecordSource& source) {
  const bool is_path = source.is_folder();
  const Shape& shape = recipe.shape;
  const double scale = recipe.scale;
  if (recipe.is_text()) {
    return [=, words = vectorizer_for(recipe), pads = recipe.kind == "word_ids"](const Tensor& field) {
      const Tensor row = words(text_of(field, is_path));
      return pads ? front_padded(row, shape) : row;
    };
  }
  if (recipe.kind == "image") {
    const ImageOptions image{recipe.image_shape[2], ir::part(recipe.image_shape, 0, 2)};
    return [=](const Tensor& field) {
      return in_shape(scaled(decode_image(is_path ? read_file(field) : in_shape(field, {}), image), scale),
                      shape);
    };
  }
  if (recipe.kind == "bytes")
    return [=](const Tensor& field) { return scaled(raw_elements(field, shape), scale); };
  const bool pads = recipe.kind == "sequence";
  return [=](const Tensor& values) {
    return scaled(pads ? front_padded(values, shape) : in_shape(values, shape), scale);
  };
}

/// From a label to its class's number, which stays a float for the sake of soft binary labels.
class ClassNumbers {
 public:
  ClassNumbers(const std::vector<std::string>& names, std::int64_t classes)
      : names_(names), classes_(classes) {
    for (const std::string& name : names) numbers_.emplace(name, numbers_.size());
    are_numbers_ = !names.empty() && join(names, "").find_first_not_of("-0123456789") == std::string::npos;
  }

  float operator()(const Tensor& label) const {
    if (label.size() != 1) refuse_record("it has {} labels where one is needed", label.size());
    if (label.dtype() == DType::string) {
      if (trimmed(label.as_string()).empty()) refuse_record("its label is empty");
      const auto found = numbers_.find(trimmed(label.as_string()));
      if (found == numbers_.end())
        refuse_record("class '{}' is none of the model's: {}", label.as_string(), join_first(names_));
      return found->second;
    }
    const float number = with_numbers(label, [](const auto* value) { return static_cast<float>(*value); });
    const auto named = numbers_.empty() ? numbers_.end() : numbers_.find(fmt::format("{}", number));
    if (named != numbers_.end()) return named->second;
    if (are_numbers_) refuse_record("class {} is none of the model's: {}", number, join_first(names_));
    if (!(number >= 0 && number <= static_cast<float>(classes_ - 1)))
      refuse_record("label {} is outside the model's classes, 0 to {}", number, classes_ - 1);
    return number;
  }

 private:
  std::vector<std::string> names_;
  std::map<std::string, float, std::less<>> numbers_;
  std::int64_t classes_;
  bool are_numbers_ = false;
};

Step class_step(const TargetRecipe& recipe, std::int64_t width, bool sparse) {
  return [=, number_of =
                 ClassNumbers(recipe.class_names, std::max<std::int64_t>(width, 2))](const Tensor& label) {
    const float number = number_of(label);
    if (width == 1) return Tensor(std::vector{number}, {1});
    if (number != std::floor(number)) refuse_record("label {} is not a class's number", number);
    if (sparse) return Tensor(std::vector{static_cast<std::int32_t>(number)}, {});
    std::vector<float> one_hot(width);
    one_hot[static_cast<std::size_t>(number)] = 1;
    return Tensor(std::move(one_hot), {width});
  };
}

}  // namespace

RowConverter::RowConverter(const Model& model, const RecordSource& source,
                           const Preprocessing& preprocessing) {
  for (std::size_t i = 0; i < preprocessing.inputs.size(); ++i) {
    const InputRecipe& recipe = preprocessing.inputs[i];
    const DType numbers = is_floating(model.inputs()[i].dtype()) ? float32 : int32;
    requests_.push_back(
        {recipe.fields, recipe.is_numeric() ? numbers : DType::string, recipe.kind == "sequence"});
    steps_.push_back(input_step(recipe, source));
    is_costly_ = is_costly_ || recipe.kind == "image" || source.is_folder();
  }
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i) {
    const TargetRecipe& recipe = preprocessing.targets[i];
    const RecordField& first = source.field(recipe.fields[0]);
    const bool sparse = takes_sparse_labels(loss_name(model, i));
    Shape row = ir::part(model.outputs()[i].shape(), 1);
    const bool one_label =
        recipe.classifies && recipe.fields.size() == 1 && (first.shape.empty() || first.shape == Shape{1});
    requests_.push_back({recipe.fields, one_label && first.dtype == DType::string ? DType::string : float32});
    if (sparse && !one_label && !row.empty()) row.pop_back();
    steps_.push_back(one_label ? class_step(recipe, row[0], sparse)
                               : [row](const Tensor& values) { return in_shape(values, row); });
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
