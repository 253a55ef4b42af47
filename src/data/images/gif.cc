#include <gif_lib.h>

#include <memory>

#include "data/images/decoders.h"
#include "tensor/host.h"

namespace octavo {
namespace {

class GifDecoder {
 public:
  explicit GifDecoder(std::string_view contents) : unread_(contents) {
    int error = 0;
    gif_.reset(DGifOpen(this, on_read, &error));
    if (!gif_) refuse_broken(error);
  }
  GifDecoder(const GifDecoder&) = delete;
  GifDecoder& operator=(const GifDecoder&) = delete;
  ~GifDecoder() = default;

  /// As in TensorFlow, the image has the frame's size, and is black where the frame is transparent or, for
  /// its offset, absent.
  Tensor decode(std::int64_t channels) {
    if (channels == 0) channels = 3;
    const int transparent = read_up_to_first_frame();
    const GifImageDesc& frame = gif_->Image;
    if (frame.Width < 1 || frame.Height < 1) refuse_record("broken GIF image: it has no pixels");
    require_within_pixel_limit(frame.Height, frame.Width);
    const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    if (palette == nullptr) refuse_broken(D_GIF_ERR_NO_COLOR_MAP);

    const std::vector<std::vector<GifPixelType>> rows = read_rows();
    return make_host_tensor(uint8, {frame.Height, frame.Width, channels}, [&](std::byte* pixels) {
      auto* to = reinterpret_cast<std::uint8_t*>(pixels);
      for (int y = -frame.Top; y < frame.Height - frame.Top; ++y) {
        for (int x = -frame.Left; x < frame.Width - frame.Left; ++x) {
          const int index = y < 0 || x < 0 ? transparent : rows[y][x];
          to = put_pixel(to, channels,
                         index == transparent ? std::array<std::uint8_t, 4>{} : color_of(*palette, index));
        }
      }
    });
  }

 private:
  /// Returns the frame's transparent index, or NO_TRANSPARENT_COLOR.
  int read_up_to_first_frame() {
    GraphicsControlBlock control{};
    control.TransparentColor = NO_TRANSPARENT_COLOR;
    for (GifRecordType type = next_record(); type != IMAGE_DESC_RECORD_TYPE; type = next_record()) {
      if (type == TERMINATE_RECORD_TYPE) refuse_record("broken GIF image: it has no frame");
      int code = 0;
      GifByteType* block = nullptr;
      check(DGifGetExtension(gif_.get(), &code, &block));
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr)
        DGifExtensionToGCB(block[0], block + 1, &control);
      while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
    }
    check(DGifGetImageDesc(gif_.get()));
    return control.TransparentColor;
  }

  GifRecordType next_record() {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    check(DGifGetRecordType(gif_.get(), &type));
    return type;
  }

  std::vector<std::vector<GifPixelType>> read_rows() {
    const GifImageDesc& frame = gif_->Image;
    std::vector<std::vector<GifPixelType>> rows(frame.Height);
    using Passes = std::vector<std::pair<int, int>>;  // the first row of each, and its step
    for (const auto& [first, step] :
         frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int y = first; y < frame.Height; y += step) {
        rows[y].resize(frame.Width);
        check(DGifGetLine(gif_.get(), rows[y].data(), frame.Width));
      }
    }
    return rows;
  }

  static std::array<std::uint8_t, 4> color_of(const ColorMapObject& palette, int index) {
    if (index >= palette.ColorCount) refuse_record("broken GIF image: its palette has no colour {}", index);
    const GifColorType& color = palette.Colors[index];
    return {color.Red, color.Green, color.Blue, 255};
  }

  void check(int result) const {
    if (result == GIF_ERROR) refuse_broken(gif_->Error);
  }

  [[noreturn]] void refuse_broken(int error) const {
    if (ran_out_) refuse_record("broken GIF image: the file is cut short");
    const char* const problem = GifErrorString(error);
    refuse_record("broken GIF image: {}", problem != nullptr ? problem : "its data is damaged");
  }

  static int on_read(GifFileType* gif, GifByteType* to, int count) {
    auto& self = *static_cast<GifDecoder*>(gif->UserData);
    const std::size_t copied = self.unread_.copy(reinterpret_cast<char*>(to), count);
    self.unread_.remove_prefix(copied);
    self.ran_out_ = self.ran_out_ || static_cast<int>(copied) < count;
    return static_cast<int>(copied);
  }

  struct Close {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  std::string_view unread_;
  bool ran_out_ = false;
  std::unique_ptr<GifFileType, Close> gif_;
};

}  // namespace

Tensor decode_gif(std::string_view contents, std::int64_t channels) {
  return GifDecoder(contents).decode(channels);
}

}  // namespace octavo
