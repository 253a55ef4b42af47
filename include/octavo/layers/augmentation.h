#pragma once

// Layers that change images at random in training, each image by a draw of its own. They take a batch, or
// one image as in a dataset's `map`, where they need `{.training = true}`.
//
// A factor is a pair of bounds, or one number f that stands for -f and f.

#include <string>
#include <vector>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

/// `mode` may also be "horizontal" or "vertical". As in Keras, an image is flipped both ways or not at all.
struct RandomFlip : Layer {
  explicit RandomFlip(const std::string& mode = "horizontal_and_vertical",
                      const ImageLayerOptions& options = {});
};

/// Cuts one window out of all the images of a batch. Outside training, or if the images are not larger than
/// the window, it takes the middle that has the window's proportions and resizes that.
struct RandomCrop : Layer {
  RandomCrop(std::int64_t height, std::int64_t width, const ImageLayerOptions& options = {});
};

struct WarpOptions {
  std::string fill_mode = "reflect";       ///< also "constant", "nearest" and "wrap"
  std::string interpolation = "bilinear";  ///< or "nearest"
  double fill_value = 0;
  std::string data_format = "channels_last";
  std::string name{};
};

/// The factor is in turns.
struct RandomRotation : Layer {
  explicit RandomRotation(const OneOrMore<double>& factor, const WarpOptions& options = {});
};

/// A positive factor zooms out. With only one, the image keeps its proportions.
struct RandomZoom : Layer {
  explicit RandomZoom(const OneOrMore<double>& factor, const WarpOptions& options = {});
  RandomZoom(const OneOrMore<double>& height_factor, const OneOrMore<double>& width_factor,
             const WarpOptions& options = {});
};

/// The factors are parts of the image's size. Positive ones move it down and to the right.
struct RandomTranslation : Layer {
  RandomTranslation(const OneOrMore<double>& height_factor, const OneOrMore<double>& width_factor,
                    const WarpOptions& options = {});
};

struct ColorOptions {
  std::vector<double> value_range{0, 255};  ///< results are clipped to it
  std::string data_format = "channels_last";
  std::string name{};
};

/// Scales each channel's distance from its mean by between 1 - low and 1 + high. As in Keras, one number f
/// stands for 0 and f.
struct RandomContrast : Layer {
  explicit RandomContrast(const OneOrMore<double>& factor, const ColorOptions& options = {});
};

/// Adds a part of the value range.
struct RandomBrightness : Layer {
  explicit RandomBrightness(const OneOrMore<double>& factor, const ColorOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
