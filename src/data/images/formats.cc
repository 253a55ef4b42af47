#include "data/images/formats.h"

#include "base/fail.h"

namespace octavo {
namespace {

using namespace std::string_view_literals;

/// Empty unless it is one of the formats that turn up under a PNG's or JPEG's name.
std::string_view other_image_format(std::string_view contents) {
  const auto has = [&](std::size_t offset, std::string_view mark) {
    return offset <= contents.size() && contents.substr(offset).starts_with(mark);
  };
  if (has(0, "GIF8")) return "GIF";
  if (has(0, "BM") && has(6, "\0\0\0\0"sv)) return "BMP";
  if (has(0, "RIFF") && has(8, "WEBP")) return "WebP";
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return "TIFF";
  if (has(4, "ftypavi")) return "AVIF";
  if (has(4, "ftyphe") || has(4, "ftypmif1") || has(4, "ftypmsf1")) return "HEIC";
  return {};
}

}  // namespace

bool starts_as_png(std::string_view start) { return start.starts_with("\x89PNG\r\n\x1a\n"); }
bool starts_as_image(std::string_view start) {
  return starts_as_png(start) || start.starts_with("\xff\xd8\xff");
}

void refuse_other_format(std::string_view contents) {
  if (contents.empty()) refuse_record("the image is empty (0 bytes)");
  const std::string_view format = other_image_format(contents);
  if (format.empty()) refuse_record("it is not a PNG or JPEG image");
  refuse_record("it is in {} format, whatever its name says; convert it to PNG or JPEG", format);
}

}  // namespace octavo
