#include "nn/layers/resize.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "base/fail.h"
#include "base/text.h"
#include "nn/layers/common.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

/// A pixel's weight by its distance from the point that is sampled, which is below `radius`.
struct Filter {
  double radius;
  double (*weight)(double distance);
};

double triangle(double distance) { return 1 - distance; }

/// Keys's cubic, with a = -1/2.
double cubic(double distance) {
  return distance < 1 ? (1 - distance) * (1 + distance - 1.5 * distance * distance)
                      : (1 - distance) * (2 - distance) * (2 - distance) / 2;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

template <int radius>
double lanczos(double distance) {
  return sinc(distance) * sinc(distance / radius);
}

const Filter& find_filter(const std::string& interpolation) {
  static const std::map<std::string, Filter> by_name{{"bilinear", {1, triangle}},
                                                     {"bicubic", {2, cubic}},
                                                     {"lanczos3", {3, lanczos<3>}},
                                                     {"lanczos5", {5, lanczos<5>}}};
  const auto found = by_name.find(interpolation);
  if (found != by_name.end()) return found->second;
  std::vector<std::string> known{"nearest"};
  for (const auto& [name, filter] : by_name) known.push_back(name);
  refuse("'{}' is not among the supported interpolations ({})", interpolation, join(known));
}

Tensor nearest_indices(std::int64_t from, std::int64_t to) {
  // A centre can fall exactly between two pixels. Rounding as XLA does picks the one that Keras picks.
  const float step = static_cast<float>(from) * (1 / static_cast<float>(to));
  std::vector<std::int32_t> indices(to);
  for (std::int64_t i = 0; i < to; ++i)
    indices[i] = static_cast<std::int32_t>(std::floor((static_cast<float>(i) + 0.5F) * step));
  return {std::move(indices), {to}};
}

/// For each new pixel, the old ones that it is made of and their weights. Both are (taps, new pixels).
struct Taps {
  Tensor indices, weights;
};

Taps filter_taps(std::int64_t from, std::int64_t to, const Filter& filter, bool antialias) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double widening = antialias ? std::max(step, 1.0) : 1, reach = filter.radius * widening;
  const std::int64_t count = std::min(static_cast<std::int64_t>(std::ceil(2 * reach)), from);
  std::vector<std::int32_t> indices(count * to);
  std::vector<float> weights(count * to);
  for (std::int64_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    const auto first =
        std::clamp<std::int64_t>(static_cast<std::int64_t>(std::floor(centre - reach)) + 1, 0, from - count);
    const auto weight = [&](std::int64_t tap) {
      const double distance = std::abs(static_cast<double>(first + tap) - centre) / widening;
      return distance < filter.radius ? filter.weight(distance) : 0;
    };
    double total = 0;  // so that an edge, where part of the filter finds no pixels, does not fade
    for (std::int64_t tap = 0; tap < count; ++tap) total += weight(tap);
    for (std::int64_t tap = 0; tap < count; ++tap) {
      indices[tap * to + i] = static_cast<std::int32_t>(first + tap);
      weights[tap * to + i] = static_cast<float>(weight(tap) / total);
    }
  }
  return {{std::move(indices), {count, to}}, {std::move(weights), {count, to}}};
}

Tensor crop_middle(const Tensor& x, std::int64_t axis, std::int64_t wanted) {
  const std::int64_t size = std::clamp<std::int64_t>(wanted, 1, x.dim(axis));
  const std::int64_t start = (x.dim(axis) - size) / 2;
  return slice(x, axis, start, start + size);
}

/// Both sides get the same, so the result is one short of `wanted` if the difference is odd.
Tensor pad_around(const Tensor& x, std::int64_t axis, std::int64_t wanted, double value) {
  Shape shape = x.shape();
  shape[axis] = (wanted - x.dim(axis)) / 2;
  if (shape[axis] <= 0) return x;
  const Tensor border = full(shape, value);
  return concatenate({border, cast(x, float32), border}, axis);
}

Tensor saturate_cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype || is_floating(dtype)) return cast(x, dtype);
  // The upper limits are the greatest float32 values that fit.
  const double low = dtype == int32 ? -0x1p31 : 0;
  const double high = dtype == uint8 ? 255 : dtype == int32 ? 0x1p31 - 128 : 0x1p32 - 256;
  return cast(clip(round_half_to_even(x), low, high), dtype);
}

/// Stretches one axis to `size`. "nearest" keeps the dtype; the others give float32.
Tensor resize_axis(const Tensor& x, std::int64_t axis, std::int64_t size, const std::string& interpolation,
                   bool antialias) {
  const std::int64_t from = x.dim(axis);
  if (from == 0) refuse("an empty image, of shape {}, cannot be resized", to_string(x.shape()));
  if (axis < 0) axis += x.rank();
  if (interpolation == "nearest") return from == size ? x : take(x, nearest_indices(from, size), axis);
  if (from == size) return cast(x, float32);

  const Taps taps = filter_taps(from, size, find_filter(interpolation), antialias);
  Shape weights_shape = taps.weights.shape();
  weights_shape.resize(x.rank() - axis + 1, 1);
  return sum(cast(take(x, taps.indices, axis), float32) * reshape(taps.weights, weights_shape), {axis});
}

}  // namespace

void require_valid(const ResizingOptions& options) {
  if (options.interpolation != "nearest") find_filter(options.interpolation);
  if (options.crop_to_aspect_ratio && options.pad_to_aspect_ratio)
    refuse("only one of crop_to_aspect_ratio and pad_to_aspect_ratio can be set");
}

Tensor resize_images(const Tensor& images, std::int64_t height_axis, std::int64_t height, std::int64_t width,
                     const ResizingOptions& options) {
  if (images.dtype() == boolean) refuse("images of dtype bool cannot be resized; cast them first");
  if (height_axis < 0) height_axis += images.rank();
  const std::int64_t width_axis = height_axis + 1;
  // What each side would be in the target's proportions, if the other stayed.
  const std::int64_t fitting_height = images.dim(width_axis) * height / width;
  const std::int64_t fitting_width = images.dim(height_axis) * width / height;

  Tensor x = images;
  if (options.crop_to_aspect_ratio && x.size() > 0)
    x = crop_middle(crop_middle(x, height_axis, fitting_height), width_axis, fitting_width);
  if (options.pad_to_aspect_ratio) {
    x = pad_around(x, height_axis, fitting_height, options.fill_value);
    x = pad_around(x, width_axis, fitting_width, options.fill_value);
  }
  x = resize_axis(x, height_axis, height, options.interpolation, options.antialias);
  x = resize_axis(x, width_axis, width, options.interpolation, options.antialias);
  return saturate_cast(x, images.dtype());
}

}  // namespace octavo
