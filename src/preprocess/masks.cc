#include "preprocess/masks.h"

#include <algorithm>
#include <span>

#include "base/fail.h"
#include "base/vectors.h"
#include "data/images/mask.h"

namespace octavo {
namespace {

std::string describe_pixel(std::int32_t value) {
  return value < mask_color_flag ? fmt::format("the value {}", value)
                                 : fmt::format("the colour #{:06x}", value - mask_color_flag);
}

/// The object may have any one value or colour.
std::vector<std::uint8_t> object_pixels(std::span<const std::int32_t> mask) {
  std::vector<std::uint8_t> pixels;
  pixels.reserve(mask.size());
  std::int32_t object = 0;
  for (const std::int32_t value : mask) {
    if (object == 0) object = value;
    if (value != 0 && value != object) {
      refuse_record(
          "the mask has {} and {}, but an output with one channel tells only 0 from one other value; give "
          "the output a channel for each class",
          describe_pixel(object), describe_pixel(value));
    }
    pixels.push_back(value != 0 ? 1 : 0);
  }
  return pixels;
}

[[noreturn]] void refuse_pixel(std::int32_t value, std::int64_t first, std::int64_t classes) {
  constexpr std::int32_t usual_border = 255;
  refuse_record("the mask has {}, outside the model's classes, {} to {}; {}", describe_pixel(value), first,
                first + classes - 1,
                value == usual_border ? "if such pixels do not count, give a sparse loss ignore_class=255"
                                      : "save it as a grey or palette PNG of the classes' numbers");
}

std::vector<std::int32_t> pixel_classes(std::span<const std::int32_t> mask, std::int32_t first,
                                        std::int64_t classes, std::optional<std::int64_t> ignored) {
  constexpr std::int32_t white = 255;
  std::vector<std::int32_t> numbers(mask.begin(), mask.end());
  for (std::int32_t& value : numbers) {
    if (value == ignored) continue;
    if (value == white && classes == 2 && first == 0) value = 1;
    if (value < first || value >= first + classes) refuse_pixel(value, first, classes);
    value -= first;
  }
  return numbers;
}

}  // namespace

bool picks_one_class(const LossTargets& loss) {
  return loss.kind == LossTargets::Kind::sparse || loss.kind == LossTargets::Kind::one_hot;
}

bool has_class_axis(const Shape& output, const LossTargets& loss) {
  return output.size() > 2 || picks_one_class(loss);
}

FieldStep mask_step(const TargetRecipe& recipe, const Shape& output, const LossTargets& loss) {
  const std::int64_t classes = has_class_axis(output, loss) ? output.back() : 1;
  const Shape size = subvector(recipe.decoding->image_shape, 0, 2), &row = recipe.decoding->shape;
  const bool is_sparse = loss.kind == LossTargets::Kind::sparse;
  return [=, first = recipe.first_class](const Tensor& contents) {
    const Tensor mask = decode_mask(in_shape(contents, {}).as_string(), size);
    const std::span values(static_cast<const std::int32_t*>(mask.data()), mask.size());
    if (classes == 1) return Tensor(object_pixels(values), row);
    if (is_sparse) return Tensor(pixel_classes(values, first, classes, loss.ignored_class), row);
    std::vector<std::uint8_t> one_hot(values.size() * classes);
    std::size_t pixel = 0;
    for (const std::int32_t number : pixel_classes(values, first, classes, std::nullopt))
      one_hot[pixel++ * classes + number] = 1;
    return Tensor(std::move(one_hot), row);
  };
}

}  // namespace octavo
