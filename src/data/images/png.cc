#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>
#include <optional>

#include "data/images/decoders.h"
#include "tensor/host.h"

namespace octavo {
namespace {

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view contents)
      : unread_(contents),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// Without `channels`, the samples are left as they are stored.
  Tensor decode(std::optional<std::int64_t> channels) {
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] { read_header(); });
    const std::int64_t height = png_get_image_height(png_, info_), width = png_get_image_width(png_, info_);
    require_within_pixel_limit(height, width);

    int passes = 0;
    guarded([&] {
      if (channels) {
        convert_to(*channels == 0 ? stored_channels() : *channels);
      } else {
        keep_samples();
      }
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const std::size_t row_bytes = png_get_rowbytes(png_, info_);
    return make_host_tensor(
        uint8, {height, width, static_cast<std::int64_t>(row_bytes) / width}, [&](std::byte* pixels) {
          guarded([&] {
            for (int pass = 0; pass < passes; ++pass) {
              for (std::int64_t y = 0; y < height; ++y)
                png_read_row(png_, reinterpret_cast<png_bytep>(pixels + y * row_bytes), nullptr);
            }
            png_read_end(png_, nullptr);
          });
        });
  }

 private:
  /// libpng leaves by longjmp, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) refuse_record("broken PNG image: {}", problem_);
    calls();
  }

  static void on_error(png_structp png, const char* message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::snprintf(self.problem_, sizeof self.problem_, "%s", message);
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep to, std::size_t count) {
    std::string_view& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (count > unread.size()) png_error(png, "the file is cut short");
    std::memcpy(to, unread.data(), count);
    unread.remove_prefix(count);
  }

  void read_header() {
    // Comments change no pixel, and compressed ones can swell to gigabytes.
    static constexpr png_byte comment_chunks[] = "tEXt\0zTXt\0iTXt";
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, comment_chunks, 3);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // our own limit has the clearer message
    png_set_read_fn(png_, &unread_, on_read);
    png_read_info(png_, info_);
  }

  bool has_transparent_colors() const { return png_get_valid(png_, info_, PNG_INFO_tRNS) != 0; }

  std::int64_t stored_channels() const {
    if (png_get_color_type(png_, info_) != PNG_COLOR_TYPE_PALETTE) return png_get_channels(png_, info_);
    return has_transparent_colors() ? 4 : 3;
  }

  void keep_samples() {
    png_set_packing(png_);
    png_set_strip_alpha(png_);
    if (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) png_set_strip_16(png_);
  }

  void convert_to(std::int64_t channels) {
    const int stored = png_get_color_type(png_, info_);
    const bool has_color = (stored & PNG_COLOR_MASK_COLOR) != 0;
    const bool has_alpha = (stored & PNG_COLOR_MASK_ALPHA) != 0 || has_transparent_colors();
    const bool wants_color = channels >= 3, wants_alpha = channels % 2 == 0;

    png_set_expand(png_);  // palettes, transparent colors and samples of under 8 bits
    png_set_strip_16(png_);
    if (has_alpha && !wants_alpha) png_set_strip_alpha(png_);
    if (!has_alpha && wants_alpha) png_set_add_alpha(png_, 0xff, PNG_FILLER_AFTER);
    if (has_color && !wants_color) png_set_rgb_to_gray_fixed(png_, PNG_ERROR_ACTION_NONE, 29'900, 58'700);
    if (!has_color && wants_color) png_set_gray_to_rgb(png_);
  }

  std::string_view unread_;
  char problem_[200] = "";
  png_structp png_;
  png_infop info_;
};

}  // namespace

Tensor decode_png(std::string_view contents, std::int64_t channels) {
  return PngDecoder(contents).decode(channels);
}

Tensor decode_png_samples(std::string_view contents) { return PngDecoder(contents).decode(std::nullopt); }

}  // namespace octavo
