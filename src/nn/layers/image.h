#pragma once

#include <string>

#include "octavo/layer.h"

namespace octavo {

/// A layer that takes a batch of images or a single one, in either data format.
struct ImageLayer : LayerDefinition {
  /// `images` is (batch, height, width, channels), in the compute dtype.
  virtual Tensor transform(const Tensor& images, bool training) const = 0;
  virtual void check_options() const = 0;

  void describe_shared(Fields& field) override;
  void build(const std::vector<Shape>& inputs) final;
  Tensors call(const Tensors& inputs, const CallOptions& options) final;

  std::string data_format = "channels_last";
};

/// Refuses a height or width that is not positive, or is absurdly large.
void require_image_size(std::int64_t height, std::int64_t width);

/// The largest middle part of a batch that has the given proportions, resized.
Tensor cropped_to_fit(const Tensor& images, std::int64_t height, std::int64_t width);

}  // namespace octavo
