#pragma once

#include <string>

#include "octavo/layer.h"

namespace octavo {

struct RescalingOptions {
  double offset = 0;
  std::string name{};
};
struct Rescaling : Layer {
  explicit Rescaling(double scale, const RescalingOptions& options = {});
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

}  // namespace octavo
