#include "data/images/mask.h"

#include <algorithm>

#include "data/images/decode.h"
#include "data/images/decoders.h"
#include "data/images/formats.h"
#include "tensor/host.h"

namespace octavo {
namespace {

/// The old index of each new pixel along one axis.
std::vector<std::int64_t> nearest_indices(std::int64_t from, std::int64_t to) {
  const float scale = static_cast<float>(from) / static_cast<float>(to);
  std::vector<std::int64_t> indices(to);
  for (std::int64_t i = 0; i < to; ++i)
    indices[i] = std::min(static_cast<std::int64_t>((static_cast<float>(i) + 0.5F) * scale), from - 1);
  return indices;
}

/// A pixel has one byte, two of a 16-bit sample, or red, green and blue.
std::int32_t mask_value(const std::uint8_t* pixel, std::int64_t bytes) {
  if (bytes == 1) return pixel[0];
  if (bytes == 2) return pixel[0] << 8 | pixel[1];
  if (pixel[0] == pixel[1] && pixel[1] == pixel[2]) return pixel[0];
  return mask_color_flag | pixel[0] << 16 | pixel[1] << 8 | pixel[2];
}

bool has_one_color(const Tensor& image) {
  const auto* bytes = static_cast<const std::uint8_t*>(image.data());
  return std::equal(bytes + image.dim(2), bytes + image.size(), bytes);
}

/// An image of one colour may hold its mask in the alpha channel, as a drawing program leaves it.
Tensor mask_samples(std::string_view contents) {
  Tensor image = image_format(contents) == ImageFormat::png ? decode_png_samples(contents)
                                                            : decode_image_bytes(contents, {});
  if (!has_one_color(image)) return image;
  const Tensor rgba = decode_image_bytes(contents, {.channels = 4});
  const auto* pixels = static_cast<const std::uint8_t*>(rgba.data());
  // A palette's transparent entry is a class like any other.
  const bool is_empty_drawing = pixels[3] == 0 && image.dim(2) == 3;
  if (has_one_color(rgba) && !is_empty_drawing) return image;
  return make_host_tensor(uint8, {image.dim(0), image.dim(1), 1}, [&](std::byte* alpha) {
    for (std::int64_t i = 0; i < rgba.size() / 4; ++i) alpha[i] = std::byte{pixels[4 * i + 3]};
  });
}

}  // namespace

Tensor decode_mask(std::string_view contents, const Shape& size) {
  const Tensor image = mask_samples(contents);
  const std::int64_t height = image.dim(0), width = image.dim(1), bytes = image.dim(2);
  const Shape shape = size.empty() ? Shape{height, width} : size;
  const std::vector<std::int64_t> columns = nearest_indices(width, shape[1]);
  const auto* pixels = static_cast<const std::uint8_t*>(image.data());
  return make_host_tensor(int32, shape, [&](std::byte* memory) {
    auto* to = reinterpret_cast<std::int32_t*>(memory);
    for (const std::int64_t row : nearest_indices(height, shape[0])) {
      for (const std::int64_t column : columns)
        *to++ = mask_value(pixels + (row * width + column) * bytes, bytes);
    }
  });
}

}  // namespace octavo
