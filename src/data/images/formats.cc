#include "data/images/formats.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace octavo {
namespace {

using namespace std::string_view_literals;

/// Empty unless it is one of the formats that turn up under a PNG's or JPEG's name.
std::string_view other_image_format(std::string_view contents) {
  const auto has = [&](std::size_t offset, std::string_view mark) {
    return offset <= contents.size() && contents.substr(offset).starts_with(mark);
  };
  if (has(0, "RIFF") && has(8, "WEBP")) return "WebP";
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return "TIFF";
  if (has(4, "ftypavi")) return "AVIF";
  if (has(4, "ftyphe") || has(4, "ftypmif1") || has(4, "ftypmsf1")) return "HEIC";
  return {};
}

bool ends_in_any(std::string_view name, const std::vector<std::string>& suffixes) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos && std::ranges::count(suffixes, lowercase(name.substr(dot))) > 0;
}

}  // namespace

std::optional<ImageFormat> image_format(std::string_view start) {
  if (start.starts_with("\x89PNG\r\n\x1a\n")) return ImageFormat::png;
  if (start.starts_with("\xff\xd8\xff")) return ImageFormat::jpeg;
  if (start.starts_with("GIF87a") || start.starts_with("GIF89a")) return ImageFormat::gif;
  // A text may start with these letters too, but has no zeros, such as those in the header's size.
  if (start.starts_with("BM") && start.size() >= 18 && start.substr(15, 3) == "\0\0\0"sv)
    return ImageFormat::bmp;
  return std::nullopt;
}

const std::vector<std::string>& image_suffixes() {
  static const std::vector<std::string> suffixes{".png", ".jpg", ".jpeg", ".bmp", ".gif"};
  return suffixes;
}

bool has_image_suffix(std::string_view name) { return ends_in_any(name, image_suffixes()); }

bool names_any_image(std::string_view name) {
  return has_image_suffix(name) || ends_in_any(name, {".jfif", ".webp", ".tif", ".tiff", ".avif", ".heic"});
}

void refuse_other_format(std::string_view contents) {
  if (contents.empty()) refuse_record("the image is empty (0 bytes)");
  const std::string_view format = other_image_format(contents);
  if (format.empty()) refuse_record("it is not a PNG, JPEG, BMP or GIF image");
  refuse_record("it is in {} format, whatever its name says; convert it to PNG or JPEG", format);
}

}  // namespace octavo
