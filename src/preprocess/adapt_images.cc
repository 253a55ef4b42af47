#include "preprocess/adapt_images.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/fail.h"
#include "base/notice.h"
#include "base/vectors.h"
#include "data/images/mask.h"
#include "nn/layer_call.h"
#include "nn/outputs.h"
#include "preprocess/image_files.h"
#include "preprocess/masks.h"

namespace octavo {
namespace {

/// Where the model leaves the sizes open, they follow from those of its inputs.
Shape output_row(const Model& model, const ImageQuestion& question) {
  const Shape& declared = model.outputs()[question.output].shape();
  if (is_known(subvector(declared, 1))) return subvector(declared, 1);
  Symbols inputs;
  for (std::size_t i = 0; i < question.inputs.size(); ++i)
    inputs.push_back(Input(question.inputs[i].shape, model.inputs()[i].dtype(), {.name = "sized"}));
  return subvector(model.call(inputs)[question.output].shape(), 1);
}

/// The values that the first images have when they are read as masks.
struct PixelCensus {
  PixelCensus(const Dataset& records, const FieldStep& decode, std::optional<std::int64_t> ignored) {
    constexpr int sample = 32;
    const Dataset masks =
        quietly_skipping(records.take(sample).map(decode, {.num_parallel_calls = autotune}));
    for (DatasetIterator all = masks.iterator(); const std::optional<Tensors> mask = all.next();) {
      const auto* const first = static_cast<const std::int32_t*>(mask->front().data());
      std::int32_t object = 0;
      for (const std::int32_t value : std::span(first, mask->front().size())) {
        if (value == ignored) continue;
        least = std::min(least, value);
        greatest = std::max(greatest, value);
        if (object == 0) object = value;
        has_two_values_each = has_two_values_each && (value == 0 || value == object);
      }
    }
  }

  std::int32_t least = mask_color_flag, greatest = 0;
  bool has_two_values_each = true;  // 0 and one other
};

class ImageLearner {
 public:
  ImageLearner(const Model& model, const RecordSource& source, const ImageQuestion& question,
               const DataOptions& options)
      : source_(source),
        question_(question),
        options_(options),
        loss_(loss_targets(model, question.output)),
        row_(output_row(model, question)),
        saved_(question.saved != nullptr && question.saved->decoding ? question.saved : nullptr),
        stays_below_one_(loss_.kind == LossTargets::Kind::binary ||
                         model.outputs()[question.output].call().layer.get_config()["activation"] ==
                             "sigmoid") {}

  TargetRecipe learn() {
    constexpr std::int64_t one_pixel = 3;
    if (row_.empty() || (row_.size() == 1 && (picks_one_class(loss_) || row_[0] <= one_pixel))) {
      refuse("'{}' holds images, but its rows of shape {} have no pixels; --label names another target",
             question_.field, to_string(row_));
    }
    return holds_masks() ? masks() : images();
  }

 private:
  const InputRecipe* input_with_images() const {
    const std::vector<InputRecipe>& inputs = question_.inputs;
    auto found = std::ranges::find(inputs, std::vector{question_.field}, &InputRecipe::fields);
    if (found == inputs.end()) found = std::ranges::find(inputs, "image", &InputRecipe::kind);
    return found == inputs.end() ? nullptr : &*found;
  }

  std::int64_t classes() const { return has_class_axis(row_, loss_) ? row_.back() : 1; }

  const PixelCensus& census() {
    const auto decode = [](const Tensor& contents) {
      return decode_mask(in_shape(contents, {}).as_string());
    };
    if (!census_)
      census_.emplace(question_.records, on_contents(decode, source_, options_.source), loss_.ignored_class);
    return *census_;
  }

  bool holds_masks() {
    if (picks_one_class(loss_)) return true;
    const InputRecipe* input = input_with_images();
    if (input != nullptr && input->fields[0] == question_.field) return false;
    if (loss_.kind == LossTargets::Kind::quantities) return false;
    // Such a loss suits both masks and the clean images of a denoiser.
    if (classes() > 1) return (classes() != 3 && classes() != 4) || census().greatest <= classes();
    constexpr std::int32_t darkest_image = 32;
    return census().greatest < darkest_image || (census().has_two_values_each && !was_trained_on("image"));
  }
  bool was_trained_on(std::string_view kind) const {
    return saved_ != nullptr && saved_->decoding->kind == kind;
  }

  /// Masks that have neither 0 nor the greatest value count as they did before.
  bool counts_from_one() {
    const std::int64_t ignored = loss_.ignored_class.value_or(-1);
    if (classes() == 1 || (ignored >= 0 && ignored <= classes()) || census().least == 0) return false;
    if (was_trained_on("mask") && saved_->first_class == 1) return true;
    if (census().greatest != classes()) return false;
    notice(fmt::format("the masks' values 1 to {} stand for the model's classes from 0 on", classes()));
    return true;
  }

  TargetRecipe masks() {
    const Shape pixels = has_class_axis(row_, loss_) ? subvector(row_, 0, std::ssize(row_) - 1) : row_;
    InputRecipe decoding{"mask", {question_.field}, loss_.kind == LossTargets::Kind::sparse ? pixels : row_};
    decoding.image_shape = image_shape_for(pixels, {});
    if (decoding.image_shape[2] != 1) refuse("its rows of shape {} cannot be masks", to_string(row_));
    return {.fields = decoding.fields, .decoding = decoding, .first_class = counts_from_one() ? 1 : 0};
  }

  TargetRecipe images() const {
    const InputRecipe* input = input_with_images();
    InputRecipe decoding{"image", {question_.field}, row_};
    const bool mirrors_input = input != nullptr && input->kind == "image" && input->shape == row_;
    decoding.image_shape = mirrors_input ? input->image_shape : image_shape_for(row_, {});
    const double unchanged = saved_ != nullptr ? saved_->decoding->scale : 1;
    decoding.scale = options_.scale.value_or(input != nullptr ? input->scale : unchanged);
    if (stays_below_one_ && decoding.scale * 254 > 1) {
      decoding.scale = 1.0 / 255;
      if (!was_trained_on("image"))
        notice("the target images are divided by 255, since the output lies from 0 to 1");
    }
    return {.fields = decoding.fields, .decoding = decoding};
  }

  const RecordSource& source_;
  const ImageQuestion& question_;
  const DataOptions& options_;
  LossTargets loss_;
  Shape row_;
  const TargetRecipe* saved_;
  bool stays_below_one_;
  std::optional<PixelCensus> census_;
};

}  // namespace

Shape image_shape_for(const Shape& row, const Shape& given_size) {
  Shape shape = row;
  if (row.size() == 1 && is_known(row)) {  // a flat input takes square images
    const auto side_of = [&](std::int64_t channels) {
      return std::llround(std::sqrt(row[0] / static_cast<double>(channels)));
    };
    const std::int64_t channels = side_of(1) * side_of(1) == row[0] ? 1 : 3;
    shape = given_size.empty() ? Shape{side_of(channels), side_of(channels)} : given_size;
    shape.push_back(row[0] / std::max<std::int64_t>(element_count(shape), 1));
    if (element_count(shape) != row[0])
      refuse("no square image has {} values; give its size (--image-size)", row[0]);
  }
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || (shape[2] != 1 && shape[2] != 3 && shape[2] != 4))
    refuse("its rows of shape {} cannot be images, which have 1, 3 or 4 channels last", to_string(row));
  for (std::size_t axis = 0; axis < given_size.size(); ++axis) {
    if (shape[axis] != none && shape[axis] != given_size[axis])
      refuse("it takes images of shape {}, not of size {}", to_string(shape), to_string(given_size));
    shape[axis] = given_size[axis];
  }
  if (!is_known(shape)) refuse("it takes images of any size; choose one (--image-size)");
  return shape;
}

TargetRecipe adapt_image_target(const Model& model, const RecordSource& source, const ImageQuestion& question,
                                const DataOptions& options) {
  return ImageLearner(model, source, question, options).learn();
}

}  // namespace octavo
