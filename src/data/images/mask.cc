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

}  // namespace

Tensor decode_mask(std::string_view contents, const Shape& size) {
  const Tensor image = image_format(contents) == ImageFormat::png ? decode_png_samples(contents)
                                                                  : decode_image_bytes(contents, {});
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
