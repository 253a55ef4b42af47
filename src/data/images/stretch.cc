#include "data/images/stretch.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tensor/host.h"

namespace octavo {
namespace {

/// A pixel's channels in one register. With fewer than four, the rest belong to the next pixel.
using Pixel = float __attribute__((vector_size(4 * sizeof(float))));
constexpr std::int64_t overhang = 3;

/// The offsets of the two neighbors that a new pixel lies between, and the second one's share.
struct Blend {
  std::int64_t first, second;
  float share;
};

std::vector<Blend> blends(std::int64_t from, std::int64_t to, std::int64_t stride) {
  const float scale = static_cast<float>(from) / static_cast<float>(to);
  const auto offset = [&](float index) {
    return stride * std::clamp<std::int64_t>(static_cast<std::int64_t>(index), 0, from - 1);
  };
  std::vector<Blend> result(to);
  for (std::int64_t i = 0; i < to; ++i) {
    const float position = (static_cast<float>(i) + 0.5F) * scale - 0.5F, before = std::floor(position);
    result[i] = {offset(before), offset(before + 1), position - before};
  }
  return result;
}

void blend_rows(const std::uint8_t* __restrict upper, const std::uint8_t* __restrict lower, float share,
                std::int64_t count, float* __restrict to) {
  for (std::int64_t i = 0; i < count; ++i) {
    const float first = upper[i], second = lower[i];
    to[i] = first + (second - first) * share;
  }
}

/// Reads and writes up to `overhang` values past the rows' ends.
void blend_columns(const float* row, const std::vector<Blend>& columns, std::int64_t channels, float* to) {
  for (const Blend& column : columns) {
    Pixel first, second;
    std::memcpy(&first, row + column.first, sizeof first);
    std::memcpy(&second, row + column.second, sizeof second);
    const Pixel blended = first + (second - first) * column.share;
    std::memcpy(to, &blended, sizeof blended);
    to += channels;
  }
}

}  // namespace

Tensor stretch_image(const Tensor& image, std::int64_t height, std::int64_t width) {
  const std::int64_t channels = image.dim(2), old_length = image.dim(1) * channels, length = width * channels;
  const auto* pixels = static_cast<const std::uint8_t*>(image.data());
  const std::vector<Blend> columns = blends(image.dim(1), width, channels);
  std::vector<float> old_row(old_length + overhang), new_row(length + overhang);
  return make_host_tensor(float32, {height, width, channels}, [&](std::byte* to) {
    for (const Blend& row : blends(image.dim(0), height, old_length)) {
      blend_rows(pixels + row.first, pixels + row.second, row.share, old_length, old_row.data());
      blend_columns(old_row.data(), columns, channels, new_row.data());
      std::memcpy(to, new_row.data(), length * sizeof(float));
      to += length * sizeof(float);
    }
  });
}

}  // namespace octavo
