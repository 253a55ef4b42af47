#pragma once

// PNG and JPEG images, decoded on the host.

#include <cstdint>
#include <string>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

struct ImageOptions {
  /// 1 for grey, 3 for RGB and 4 for RGBA; 0 for what the file has.
  std::int64_t channels = 3;
  /// (height, width). The image is stretched to it bilinearly, as in Keras's image_dataset_from_directory.
  Shape size{};
};

/// From a string scalar that holds a file's bytes, to (height, width, channels) with values from 0 to 255:
/// uint8, or float32 if a size is given. A broken image is a BadRecord.
Tensor decode_image(const Tensor& contents, const ImageOptions& options = {});

/// The bytes of the file that a string scalar names, as a string scalar.
Tensor read_file(const Tensor& path);

}  // namespace octavo
#pragma GCC visibility pop
