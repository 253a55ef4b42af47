#include "preprocess/row_converter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "base/fail.h"
#include "base/vectors.h"
#include "nn/outputs.h"
#include "preprocess/class_numbers.h"
#include "preprocess/image_files.h"
#include "preprocess/masks.h"
#include "preprocess/texts.h"
#include "preprocess/wide_integers.h"
#include "tensor/host.h"

namespace octavo {
namespace {

/// From a label to what the loss takes: the class's number, or its one-hot row.
class ClassTarget {
 public:
  ClassTarget(ClassNumbers numbers, std::int64_t width, bool sparse, bool marks_gaps)
      : number_of_(std::move(numbers)),
        type_(sparse && width > 1 ? ir::Type{int32, {}} : ir::Type{float32, {width}}),
        marks_gaps_(marks_gaps) {}

  Tensor operator()(const Tensor& label) const {
    if (label.size() != 1) refuse_record("it has {} labels where one is needed", label.size());
    return make_host_tensor(type_.dtype, type_.shape, [&](std::byte* to) { write(Label(label, 0), to); });
  }

  /// The label is a string, or else a float.
  PackedStep packed(DType stored) const {
    return {type_,
            [*this, stored](const detail::PackedRow& record, std::size_t index, detail::PackedRow& row) {
              write(stored == DType::string ? Label(record.string(index, 0))
                                            : Label(*reinterpret_cast<const float*>(record.memory(index))),
                    row.memory(index));
            }};
  }

 private:
  void write(const Label& label, std::byte* to) const {
    const std::span scores(reinterpret_cast<float*>(to), type_.size());
    if (marks_gaps_ && label.is_missing()) {
      std::ranges::fill(scores, std::numeric_limits<float>::quiet_NaN());
      if (type_.dtype == int32) std::memcpy(to, &missing_class, sizeof missing_class);
      return;
    }
    const float number = number_of_(label);
    if (type_.dtype == float32 && scores.size() == 1) {
      scores[0] = number;
    } else if (number != std::floor(number)) {
      refuse_record("label {} has a fraction, so it is no class; correct it", number);
    } else if (type_.dtype == int32) {
      *reinterpret_cast<std::int32_t*>(to) = static_cast<std::int32_t>(number);
    } else {
      std::ranges::fill(scores, 0);
      scores[static_cast<std::size_t>(number)] = 1;
    }
  }

  ClassNumbers number_of_;
  ir::Type type_;
  bool marks_gaps_;
};

FieldStep on_file(const FieldStep& step, const RecordSource& source, const SourceOptions& layout) {
  if (source.kind != SourceKind::texts) return on_contents(step, source, layout);
  return [step, encoding = layout.csv.encoding](const Tensor& path) {
    return step(read_text_file(path, encoding));
  };
}

/// Named classes are matched exactly, which floats could not do for large numbers.
DType label_dtype(const TargetRecipe& recipe, const RecordSource& source) {
  const DType stored = source.field(recipe.fields[0]).dtype;
  if (recipe.class_names.empty()) return stored == DType::string ? stored : float32;
  return source.kind == SourceKind::table ? DType::string : stored;
}

}  // namespace

Shape target_shape(const Model& model, std::size_t output) {
  const LossTargets::Kind kind = loss_targets(model, output).kind;
  if (kind == LossTargets::Kind::sequence) return {none};
  Shape row = subvector(model.outputs()[output].shape(), 1);
  if (kind == LossTargets::Kind::sparse && !row.empty()) row.pop_back();
  return row;
}

RowConverter::RowConverter(const Model& model, const RecordSource& source, const Preprocessing& preprocessing)
    : reads_table_(source.kind == SourceKind::table) {
  for (std::size_t i = 0; i < preprocessing.inputs.size(); ++i) {
    const InputRecipe& recipe = preprocessing.inputs[i];
    if (reads_table_ && holds_wide_integers(model, i, recipe)) {
      add_wide_integers(recipe);
      continue;
    }
    add_decoded(recipe, is_floating(model.inputs()[i].dtype()) ? float32 : int32, input_step(recipe), source,
                preprocessing.layout);
  }
  for (std::size_t i = 0; i < preprocessing.targets.size(); ++i) add_target(model, i, source, preprocessing);
  const RecordField* weight = source.find("sample_weight");
  if (weight != nullptr && !preprocessing.targets.empty()) add_numbers({{weight->name}}, {});
}

Dataset RowConverter::operator()(const Dataset& records) const {
  if (packed_steps_.size() == steps_.size()) return converted_packed(records, packed_steps_);
  const auto convert = [steps = steps_](const Tensors& record) {
    Tensors row;
    row.reserve(steps.size());
    for (std::size_t i = 0; i < steps.size(); ++i) row.push_back(steps[i](record[i]));
    return row;
  };
  return records.map(convert, {.num_parallel_calls = is_costly_ ? autotune : 1});
}

void RowConverter::add(Request request, FieldStep step, std::optional<PackedStep> packed) {
  requests_.push_back(std::move(request));
  steps_.push_back(std::move(step));
  if (packed && reads_table_) packed_steps_.push_back(std::move(*packed));
}

void RowConverter::add_decoded(const InputRecipe& recipe, DType numbers, const FieldStep& step,
                               const RecordSource& source, const SourceOptions& layout) {
  const Request request{recipe.fields, recipe.is_numeric() ? numbers : DType::string,
                        recipe.kind == "sequence",
                        recipe.is_numeric() ? recipe.missing_values : std::vector<double>()};
  const bool is_in_a_file = recipe.is_image() || source.is_folder();
  const bool is_copied = recipe.kind == "numbers" || recipe.kind == "strings";
  add(request, is_in_a_file ? on_file(step, source, layout) : step,
      is_copied ? packed_copy(request, recipe.shape, recipe.scale) : std::nullopt);
  is_costly_ = is_costly_ || is_in_a_file;
}

void RowConverter::add_wide_integers(const InputRecipe& recipe) {
  const Request request{recipe.fields, DType::string};
  const auto step = [recipe](const Tensor& cells) {
    std::vector<std::string> ids;
    for (const std::string_view cell : cells.strings()) ids.push_back(wide_integer(cell, recipe, ids.size()));
    return in_shape(Tensor::from_strings(ids), recipe.shape);
  };
  std::optional<PackedStep> packed = packed_copy(request, recipe.shape);
  if (packed) {
    packed->write = [recipe](const detail::PackedRow& record, std::size_t index, detail::PackedRow& row) {
      for (std::size_t i = 0; i < recipe.fields.size(); ++i)
        row.set_string(index, i, wide_integer(record.string(index, i), recipe, i));
    };
  }
  add(request, step, packed);
}

void RowConverter::add_numbers(const Request& request, const Shape& shape) {
  add(
      request, [shape](const Tensor& values) { return in_shape(values, shape); },
      packed_copy(request, shape));
}

void RowConverter::add_target(const Model& model, std::size_t output, const RecordSource& source,
                              const Preprocessing& preprocessing) {
  const TargetRecipe& recipe = preprocessing.targets[output];
  const LossTargets loss = loss_targets(model, output);
  const Shape row = subvector(model.outputs()[output].shape(), 1);
  if (const std::optional<InputRecipe>& decoding = recipe.decoding) {
    const FieldStep step = decoding->kind == "mask" ? mask_step(recipe, row, loss) : input_step(*decoding);
    return add_decoded(*decoding, float32, step, source, preprocessing.layout);
  }
  // A step without its label still serves as the past of other windows.
  const bool marks_gaps = preprocessing.window > 0 && !preprocessing.missing.empty();
  const std::vector<double> gaps(marks_gaps ? recipe.fields.size() : 0,
                                 std::numeric_limits<double>::quiet_NaN());
  const RecordField& first = source.field(recipe.fields[0]);
  if (recipe.classifies && recipe.fields.size() == 1 && (first.shape.empty() || first.shape == Shape{1})) {
    const ClassNumbers numbers(recipe.class_names, std::max<std::int64_t>(row[0], 2), loss,
                               first.dtype != DType::string);
    const ClassTarget target(numbers, row[0], loss.kind == LossTargets::Kind::sparse, marks_gaps);
    const DType stored = label_dtype(recipe, source);
    return add({recipe.fields, stored, false, stored == float32 ? gaps : std::vector<double>()}, target,
               target.packed(stored));
  }
  add_numbers({.fields = recipe.fields, .missing_values = gaps},
              preprocessing.window > 0 ? Shape{none} : target_shape(model, output));
}

}  // namespace octavo
