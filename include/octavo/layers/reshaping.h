#pragma once

// Layers that rearrange, pad, crop or stretch each row. `rank` counts the spatial axes.

#include <initializer_list>
#include <string>

#include "octavo/layer.h"
#include "octavo/ops.h"

#pragma GCC visibility push(default)
namespace octavo {

struct Flatten : Layer {
  explicit Flatten(const ImageLayerOptions& options = {});
};

struct Reshape : Layer {
  /// The shape of one row. One size may be -1, and is then worked out.
  explicit Reshape(const Shape& target_shape, const LayerOptions& options = {});
  explicit Reshape(std::initializer_list<std::int64_t> target_shape, const LayerOptions& options = {})
      : Reshape(Shape(target_shape), options) {}
};

struct Permute : Layer {
  /// The axes in their new order, counted from 1.
  explicit Permute(const Axes& dims, const LayerOptions& options = {});
};

struct RepeatVector : Layer {
  explicit RepeatVector(std::int64_t n, const LayerOptions& options = {});
};

/// One number for all sides, or an item for each axis, which is one number or {before, after}. With a single
/// axis, two numbers are its before and after.
using Margins = OneOrMore<Sizes>;

// The constructors from lists are there because a braced list could otherwise be read as a layer to copy.

template <int rank>
struct ZeroPadding : Layer {
  explicit ZeroPadding(const Margins& padding = 1, const ImageLayerOptions& options = {});
  explicit ZeroPadding(std::initializer_list<Sizes> padding, const ImageLayerOptions& options = {})
      : ZeroPadding(Margins(padding), options) {}
};
using ZeroPadding1D = ZeroPadding<1>;
using ZeroPadding2D = ZeroPadding<2>;
using ZeroPadding3D = ZeroPadding<3>;

template <int rank>
struct Cropping : Layer {
  explicit Cropping(const Margins& cropping = rank == 2 ? 0 : 1, const ImageLayerOptions& options = {});
  explicit Cropping(std::initializer_list<Sizes> cropping, const ImageLayerOptions& options = {})
      : Cropping(Margins(cropping), options) {}
};
using Cropping1D = Cropping<1>;
using Cropping2D = Cropping<2>;
using Cropping3D = Cropping<3>;

struct UpSamplingOptions {
  std::string data_format = "channels_last";
  /// UpSampling2D also takes "bilinear", "bicubic", "lanczos3" and "lanczos5".
  std::string interpolation = "nearest";
  std::string name{};
};
template <int rank>
struct UpSampling : Layer {
  explicit UpSampling(const Sizes& size = 2, const UpSamplingOptions& options = {});
};
using UpSampling1D = UpSampling<1>;
using UpSampling2D = UpSampling<2>;
using UpSampling3D = UpSampling<3>;

}  // namespace octavo
#pragma GCC visibility pop
