#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio> before it, and jerror.h needs its settings.
#include <jpeglib.h>
//
#include <jerror.h>

#include "data/images/decoders.h"
#include "tensor/host.h"

namespace octavo {
namespace {

/// Each scan of a progressive file visits every pixel, and may take only a few bytes. Encoders write
/// about 10.
constexpr int most_scans = 500;

/// libjpeg warns of these in files whose pixels are whole. After its other warnings it makes pixels up.
bool is_harmless(int warning) {
  return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
         warning == JWRN_NOT_SEQUENTIAL;
}

/// libjpeg has no conversion from CMYK. Adobe's files store 255 for no ink.
Tensor from_inks(const Tensor& cmyk, bool inverted, std::int64_t channels) {
  return make_host_tensor(uint8, {cmyk.dim(0), cmyk.dim(1), channels}, [=](std::byte* pixels) {
    const auto* from = static_cast<const std::uint8_t*>(cmyk.data());
    auto* to = reinterpret_cast<std::uint8_t*>(pixels);
    for (const std::uint8_t* const end = from + cmyk.size(); from != end; from += 4) {
      const auto light = [&](int ink) { return inverted ? from[ink] : 255 - from[ink]; };
      const auto color = [&](int ink) { return static_cast<std::uint8_t>(light(ink) * light(3) / 255); };
      to = put_pixel(to, channels, {color(0), color(1), color(2), 255});
    }
  });
}

class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.client_data = this;
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Tensor decode(std::string_view contents, std::int64_t channels) {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(contents.data()), contents.size());
      jpeg_read_header(&jpeg_, TRUE);
    });
    require_within_pixel_limit(jpeg_.image_height, jpeg_.image_width);
    if (channels == 0) channels = jpeg_.num_components == 1 ? 1 : 3;
    if (jpeg_.out_color_space == JCS_CMYK) return from_inks(read_pixels(), jpeg_.saw_Adobe_marker, channels);
    jpeg_.out_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
    return read_pixels();
  }

 private:
  Tensor read_pixels() {
    jpeg_.dct_method = JDCT_IFAST;  // as in TensorFlow; the exact method differs by a few levels
    guarded([&] { jpeg_start_decompress(&jpeg_); });
    const Shape shape{jpeg_.output_height, jpeg_.output_width, jpeg_.output_components};
    return make_host_tensor(uint8, shape, [&](std::byte* pixels) {
      std::vector<JSAMPROW> rows(shape[0]);
      for (std::int64_t y = 0; y < shape[0]; ++y)
        rows[y] = reinterpret_cast<JSAMPROW>(pixels + y * shape[1] * shape[2]);
      guarded([&] {
        for (JDIMENSION done = 0; done < jpeg_.output_height;)
          done += jpeg_read_scanlines(&jpeg_, &rows[done], jpeg_.output_height - done);
      });
    });
  }

  /// The handlers leave by longjmp, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(escape_) != 0) refuse_broken();
    calls();
  }

  [[noreturn]] void refuse_broken() {
    if (jpeg_.input_scan_number > most_scans)
      refuse_record("the JPEG image is past the limit of {} progressive scans; save it again", most_scans);
    if (errors_.msg_code == JWRN_JPEG_EOF) refuse_record("broken JPEG image: the file is cut short");
    char problem[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), problem);
    refuse_record("broken JPEG image: {}", problem);
  }

  static JpegDecoder& owner(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }
  static void on_error(j_common_ptr jpeg) { std::longjmp(owner(jpeg).escape_, 1); }
  static void on_message(j_common_ptr jpeg, int level) {
    const bool is_warning = level < 0;
    if (is_warning && !is_harmless(jpeg->err->msg_code)) on_error(jpeg);
  }
  static void on_progress(j_common_ptr jpeg) {
    if (owner(jpeg).jpeg_.input_scan_number > most_scans) on_error(jpeg);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
};

}  // namespace

Tensor decode_jpeg(std::string_view contents, std::int64_t channels) {
  return JpegDecoder().decode(contents, channels);
}

}  // namespace octavo
