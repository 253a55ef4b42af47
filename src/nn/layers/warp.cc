#include "nn/layers/warp.h"

#include "base/fail.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

/// One of the pixels, along one axis, that a sample is made of.
struct Tap {
  Tensor index, weight, inside;
};

/// For whole numbers. The half keeps a device's inexact division off the multiples of the period.
Tensor wrapped(const Tensor& position, std::int64_t period) {
  return position - floor((position + 0.5) / period) * period;
}

Tap tap_at(const Tensor& position, const Tensor& weight, std::int64_t size, const std::string& fill_mode) {
  Tensor index = clip(position, 0, size - 1);
  const Tensor inside = equal(index, position);
  if (fill_mode == "wrap") index = wrapped(position, size);
  if (fill_mode == "reflect") {
    const Tensor there_and_back = wrapped(position, 2 * size);
    index = minimum(there_and_back, 2 * size - 1 - there_and_back);
  }
  return {cast(index, int32), weight, inside};
}

std::vector<Tap> taps(const Tensor& position, std::int64_t size, const WarpOptions& options) {
  if (options.interpolation == "nearest") {  // halves go away from zero
    const Tensor nearest = where(position < 0, -floor(0.5 - position), floor(position + 0.5));
    return {tap_at(nearest, ones({}), size, options.fill_mode)};
  }
  const Tensor below = floor(position), part = position - below;
  return {tap_at(below, 1 - part, size, options.fill_mode), tap_at(below + 1, part, size, options.fill_mode)};
}

}  // namespace

void require_valid(const WarpOptions& options) {
  const std::string& mode = options.fill_mode;
  if (mode != "reflect" && mode != "constant" && mode != "nearest" && mode != "wrap")
    refuse("fill_mode must be 'reflect', 'constant', 'nearest' or 'wrap', not '{}'", mode);
  if (options.interpolation != "bilinear" && options.interpolation != "nearest")
    refuse("interpolation must be 'bilinear' or 'nearest', not '{}'", options.interpolation);
}

Tensor sample_images(const Tensor& images, const Tensor& rows, const Tensor& columns,
                     const WarpOptions& options) {
  const std::int64_t count = images.dim(0), height = images.dim(1), width = images.dim(2);
  const Tensor pixels = reshape(images, {count * height * width, images.dim(3)});
  const Tensor first_row = reshape(arange(count), {count, 1, 1}) * height;
  const std::vector<Tap> across = taps(columns, width, options);
  Tensor total;
  for (const Tap& row : taps(rows, height, options)) {
    for (const Tap& column : across) {
      Tensor values = take(pixels, (first_row + row.index) * width + column.index);
      if (options.fill_mode == "constant")
        values = where(expand_dims(logical_and(row.inside, column.inside), -1), values, options.fill_value);
      values = values * expand_dims(row.weight * column.weight, -1);
      total = total.defined() ? total + values : values;
    }
  }
  return total;
}

}  // namespace octavo
