#pragma once

#include <string_view>

#include "octavo/images.h"

namespace octavo {

void require_valid(const ImageOptions& options);
/// `decode_image` on plain bytes, with valid options.
Tensor decode_image_bytes(std::string_view contents, const ImageOptions& options);

}  // namespace octavo
