// Windows bitmaps without compression.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "data/images/decoders.h"
#include "tensor/host.h"

namespace octavo {
namespace {

class BmpDecoder {
 public:
  explicit BmpDecoder(std::string_view contents) : contents_(contents) {
    constexpr std::uint32_t least_header = 40, plain = 0, bit_fields = 3;
    const std::uint32_t header_size = number(14, 4);
    if (header_size < least_header) refuse_record("the BMP image is in OS/2's format; convert it to PNG");
    width_ = static_cast<std::int32_t>(number(18, 4));
    const std::int64_t signed_height = static_cast<std::int32_t>(number(22, 4));
    height_ = std::abs(signed_height);
    is_top_down_ = signed_height < 0;
    bits_ = number(28, 2);
    const std::uint32_t compression = number(30, 4);
    if (compression != plain && compression != bit_fields)
      refuse_record("the BMP image is compressed; convert it to PNG");
    if (width_ < 1 || height_ < 1) refuse_record("broken BMP image: it has no pixels");
    require_within_pixel_limit(height_, width_);

    if (bits_ == 1 || bits_ == 4 || bits_ == 8) {
      read_palette(std::int64_t{14} + header_size);
    } else if (bits_ != 16 && bits_ != 24 && bits_ != 32) {
      refuse_record("broken BMP image: its pixels have {} bits", bits_);
    } else if (compression == bit_fields) {
      constexpr std::uint32_t header_with_alpha = 56;
      masks_ = {number(54, 4), number(58, 4), number(62, 4),
                header_size >= header_with_alpha ? number(66, 4) : 0};
    } else if (bits_ == 16) {
      masks_ = {0x7c00, 0x3e0, 0x1f, 0};
    } else {
      masks_ = {0xff0000, 0xff00, 0xff, bits_ == 32 ? 0xff000000 : 0};
    }
  }

  Tensor decode(std::int64_t channels) const {
    if (channels == 0) channels = stored_channels();
    const std::int64_t start = number(10, 4), used_bytes = (width_ * bits_ + 7) / 8;
    const std::int64_t row_bytes = (used_bytes + 3) / 4 * 4;
    require_bytes(start + (height_ - 1) * row_bytes + used_bytes);
    return make_host_tensor(uint8, {height_, width_, channels}, [&](std::byte* pixels) {
      auto* to = reinterpret_cast<std::uint8_t*>(pixels);
      for (std::int64_t y = 0; y < height_; ++y) {
        const auto* row = reinterpret_cast<const std::uint8_t*>(contents_.data()) + start +
                          (is_top_down_ ? y : height_ - 1 - y) * row_bytes;
        for (std::int64_t x = 0; x < width_; ++x) to = put_pixel(to, channels, color_at(row, x));
      }
    });
  }

 private:
  using Color = std::array<std::uint8_t, 4>;

  void require_bytes(std::int64_t count) const {
    if (count > std::ssize(contents_)) refuse_record("broken BMP image: the file is cut short");
  }

  static std::uint32_t little_endian(const std::uint8_t* bytes, std::int64_t size) {
    std::uint32_t value = 0;
    for (std::int64_t i = 0; i < size; ++i) value |= std::uint32_t{bytes[i]} << 8 * i;
    return value;
  }
  std::uint32_t number(std::int64_t offset, std::int64_t size) const {
    require_bytes(offset + size);
    return little_endian(reinterpret_cast<const std::uint8_t*>(contents_.data()) + offset, size);
  }

  void read_palette(std::int64_t offset) {
    const std::uint32_t stated = number(46, 4), most = 1U << bits_;
    for (std::int64_t i = 0; i < (stated == 0 ? most : std::min(stated, most)); ++i) {
      const auto part = [&](int byte) { return static_cast<std::uint8_t>(number(offset + 4 * i + byte, 1)); };
      palette_.push_back({part(2), part(1), part(0), 255});
    }
  }

  std::int64_t stored_channels() const {
    if (palette_.empty()) return masks_[3] != 0 ? 4 : 3;
    const auto is_grey = [](const Color& color) { return color[0] == color[1] && color[1] == color[2]; };
    return std::ranges::all_of(palette_, is_grey) ? 1 : 3;
  }

  Color color_at(const std::uint8_t* row, std::int64_t x) const {
    const std::uint8_t* const pixel = row + x * bits_ / 8;
    if (bits_ == 24) return {pixel[2], pixel[1], pixel[0], 255};
    if (!palette_.empty()) {
      const std::size_t index = *pixel >> (8 - bits_ - x * bits_ % 8) & ((1U << bits_) - 1);
      if (index >= palette_.size()) refuse_record("broken BMP image: its palette has no colour {}", index);
      return palette_[index];
    }
    const std::uint32_t value = little_endian(pixel, bits_ / 8);
    Color color{0, 0, 0, 255};
    for (std::size_t i = 0; i < color.size(); ++i) {
      if (masks_[i] == 0) continue;
      const int shift = std::countr_zero(masks_[i]);
      const std::uint64_t part = (value & masks_[i]) >> shift, greatest = masks_[i] >> shift;
      color[i] = greatest == 255 ? part : part * 255 / greatest;
    }
    return color;
  }

  std::string_view contents_;
  std::int64_t width_ = 0, height_ = 0, bits_ = 0;
  bool is_top_down_ = false;
  std::vector<Color> palette_;
  std::array<std::uint32_t, 4> masks_{};  // of red, green, blue and alpha within a pixel
};

}  // namespace

Tensor decode_bmp(std::string_view contents, std::int64_t channels) {
  return BmpDecoder(contents).decode(channels);
}

}  // namespace octavo
