#pragma once

#include <string>
#include <vector>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

class Dataset;

struct RescalingOptions {
  double offset = 0;
  std::string name{};
};
struct Rescaling : Layer {
  explicit Rescaling(double scale, const RescalingOptions& options = {});
  /// With a number for each channel, or one for all.
  Rescaling(const std::vector<double>& scale, const std::vector<double>& offset,
            const LayerOptions& options = {});
};

struct NormalizationOptions {
  OneOrMore<std::int64_t> axis = -1;  ///< each position on these has its own statistics; `{}` for one in all
  OneOrMore<double> mean{}, variance{};  ///< without them, call `adapt`
  bool invert = false;
  std::string name{};
};
struct Normalization : Layer {
  explicit Normalization(const NormalizationOptions& options = {});

  /// Sets the mean and the variance to those of the data.
  void adapt(const Tensor& rows) const;
  /// The same, from the first tensor of each batch.
  void adapt(const Dataset& batches) const;
};

struct ResizingOptions {
  std::string interpolation = "bilinear";  ///< also "nearest", "bicubic", "lanczos3" and "lanczos5"
  bool crop_to_aspect_ratio = false;
  bool pad_to_aspect_ratio = false;
  double fill_value = 0;
  bool antialias = false;
  std::string name{};
};
struct Resizing : Layer {
  Resizing(std::int64_t height, std::int64_t width, const ResizingOptions& options = {});
};

/// An image that is too small is cropped to the proportions, and enlarged.
struct CenterCrop : Layer {
  CenterCrop(std::int64_t height, std::int64_t width, const ImageLayerOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
