#include "data/images/decode.h"

#include "data/images/decoders.h"
#include "data/images/formats.h"
#include "data/images/stretch.h"
#include "io/storage.h"

namespace octavo {

void require_valid(const ImageOptions& options) {
  const std::int64_t channels = options.channels;
  if (channels != 0 && channels != 1 && channels != 3 && channels != 4)
    refuse("an image's channels must be 1 (grey), 3 (RGB), 4 (RGBA) or 0 (as stored), not {}", channels);
  const Shape& size = options.size;
  if (size.empty()) return;
  if (size.size() != 2 || size[0] < 1 || size[1] < 1 || !is_within_pixel_limit(size[0], size[1])) {
    refuse("an image's size must be a positive (height, width) of at most {} pixels, and {} a side, not {}",
           with_commas(most_image_pixels), with_commas(longest_image_side), to_string(size));
  }
}

Tensor decode_image_bytes(std::string_view contents, const ImageOptions& options) {
  const std::optional<ImageFormat> format = image_format(contents);
  if (!format) refuse_other_format(contents);
  constexpr std::array decoders{decode_png, decode_jpeg, decode_bmp, decode_gif};
  const Tensor image = decoders[static_cast<std::size_t>(*format)](contents, options.channels);
  return options.size.empty() ? image : stretch_image(image, options.size[0], options.size[1]);
}

Tensor decode_image(const Tensor& contents, const ImageOptions& options) {
  require_valid(options);
  return decode_image_bytes(contents.as_string(), options);
}

Tensor read_file(const Tensor& path) {
  return Tensor::from_string(read_whole_file(std::string(path.as_string())));
}

}  // namespace octavo
