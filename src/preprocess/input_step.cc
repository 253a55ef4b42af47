#include "preprocess/input_step.h"

#include <algorithm>

#include "base/fail.h"
#include "base/vectors.h"
#include "preprocess/texts.h"
#include "tensor/host.h"

namespace octavo {
namespace {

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

Tensor padded(const Tensor& sequence, const Shape& shape, const std::string& end) {
  return in_shape(
      pad_sequences({sequence}, {.maxlen = element_count(shape), .padding = end, .truncating = end}), shape);
}

Tensor raw_elements(const Tensor& field, const Shape& shape) {
  const std::string_view bytes = field.as_string();
  const DType dtype = std::ssize(bytes) == element_count(shape) ? uint8 : float32;
  if (bytes.size() != element_count(shape) * size_of(dtype))
    refuse_record("its {} bytes are no row of shape {}", bytes.size(), to_string(shape));
  return make_host_tensor(dtype, shape,
                          [&](std::byte* to) { std::ranges::copy(bytes, reinterpret_cast<char*>(to)); });
}

/// A TFRecord file may store as numbers what the model takes as text.
Tensor checked_strings(const Tensor& field) {
  std::vector<std::string> texts;
  if (field.dtype() == DType::string) {
    for (const std::string_view text : field.strings())
      texts.emplace_back(text_of(Tensor::from_string(text)).as_string());
  } else {
    with_numbers(field, [&](const auto* numbers) {
      for (std::int64_t i = 0; i < field.size(); ++i) texts.push_back(fmt::format("{}", numbers[i]));
    });
  }
  return Tensor::from_strings(texts);
}

}  // namespace

FieldStep input_step(const InputRecipe& recipe) {
  const Shape& shape = recipe.shape;
  const double scale = recipe.scale;
  const std::string& end = recipe.padding;
  if (recipe.kind == "strings")
    return [=](const Tensor& field) { return in_shape(checked_strings(field), shape); };
  if (recipe.is_text()) {
    return [=, words = vectorizer_for(recipe), pads = recipe.kind == "word_ids"](const Tensor& field) {
      const Tensor row = words(text_of(field));
      return pads ? padded(row, shape, end) : row;
    };
  }
  if (recipe.kind == "image") {
    const ImageOptions image{recipe.image_shape[2], subvector(recipe.image_shape, 0, 2)};
    return [=](const Tensor& field) {
      return in_shape(scaled(decode_image(in_shape(field, {}), image), scale), shape);
    };
  }
  if (recipe.kind == "bytes")
    return [=](const Tensor& field) { return scaled(raw_elements(field, shape), scale); };
  const bool pads = recipe.kind == "sequence";
  return [=](const Tensor& values) {
    return scaled(pads ? padded(values, shape, end) : in_shape(values, shape), scale);
  };
}

Tensor in_shape(const Tensor& values, Shape shape) {
  // The last open size takes what is left, and any before it are the values' own.
  for (std::int64_t axis = 0; std::ranges::count(shape, none) > 1; ++axis) {
    if (shape[axis] == none) shape[axis] = axis < values.rank() ? values.dim(axis) : 1;
  }
  if (const auto open = std::ranges::find(shape, none); open != shape.end()) {
    *open = 1;
    *open = values.size() / std::max<std::int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != values.size())
    refuse_record("it has {} values where shape {} is needed", values.size(), to_string(shape));
  if (values.shape() == shape) return values;
  const auto long_axes = [](Shape sizes) {
    std::erase(sizes, 1);
    return sizes;
  };
  // Flat values fill any shape, but other axes in another order would be scrambled.
  if (const Shape own = long_axes(values.shape()), needed = long_axes(shape);
      own.size() > 1 && needed.size() > 1 && own != needed)
    refuse_record("it has shape {} where {} is needed", to_string(values.shape()), to_string(shape));
  return host_reshape(values, shape);
}

}  // namespace octavo
