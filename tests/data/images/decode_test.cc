#include <zlib.h>

#include <algorithm>
#include <random>

#include "data/images/formats.h"
#include "data/images/mask.h"
#include "data/images/samples.h"
#include "octavo/error.h"
#include "octavo/images.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

using namespace std::string_literals;

std::vector<std::string> sample_names() {
  std::vector<std::string> names = array_names(fixture("images.npz"));
  std::erase_if(names, [](const std::string& name) { return name.find('-') != std::string::npos; });
  return names;
}

Tensor decode(const std::string& bytes, const ImageOptions& options = {}) {
  return decode_image(Tensor::from_string(bytes), options);
}

/// Empty if it decodes.
std::string problem_with(const std::string& bytes, const ImageOptions& options = {}) {
  try {
    decode(bytes, options);
    return "";
  } catch (const BadRecord& error) {
    return error.what();
  }
}

void expect_problem(const std::string& bytes, const std::string& words) {
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, problem_with(bytes));
}

std::vector<float> channel(const Tensor& image, std::int64_t index) {
  const std::vector<float> all = image.to_vector();
  std::vector<float> values;
  for (std::int64_t i = index; i < image.size(); i += image.dim(2)) values.push_back(all[i]);
  return values;
}

void put_big_endian(std::string& bytes, std::size_t offset, std::uint32_t value) {
  for (int i = 0; i < 4; ++i) bytes[offset + i] = static_cast<char>(value >> (24 - 8 * i));
}

/// So that a change reaches the code behind the checks.
std::string with_png_checksums(std::string png) {
  const auto* bytes = reinterpret_cast<const Bytef*>(png.data());
  for (std::size_t start = 8; start + 12 <= png.size();) {
    const std::size_t length = bytes[start + 2] * 256 + bytes[start + 3];
    if (start + 12 + length > png.size()) break;
    put_big_endian(png, start + 8 + length, crc32(0, bytes + start + 4, length + 4));
    start += 12 + length;
  }
  return png;
}

TEST(DecodeImage, GivesTensorFlowsPixelsExactly) {
  int compared = 0;
  for (const std::string& name : array_names(fixture("images.npz"))) {
    const std::size_t dash = name.size() - 2;
    if (name[dash] != '-') continue;
    const Tensor image = decode(image_file(name.substr(0, dash)), {.channels = name.back() - '0'});
    EXPECT_TRUE(close(image, image_answer(name), 0)) << name;
    ++compared;
  }
  EXPECT_EQ(compared, 102);
}

TEST(DecodeImage, ResizesAsKerasLoadsAFolder) {
  for (const std::string name : {"color.jpg", "rgba.png"}) {
    EXPECT_TRUE(close(decode(image_file(name), {.size = {2, 11}}), image_answer(name + "-2x11"), 1e-6));
    EXPECT_TRUE(close(decode(image_file(name), {.size = {8, 4}}), image_answer(name + "-8x4"), 1e-6));
  }
}

TEST(DecodeImage, ResizesEachChannelAlone) {
  const std::string grey = image_file("grey_alpha.png");
  const Tensor rgba = decode(grey, {.channels = 4, .size = {7, 2}});
  for (const std::int64_t channels : {0, 1, 3})
    EXPECT_EQ(channel(decode(grey, {.channels = channels, .size = {7, 2}}), 0), channel(rgba, 0));
  EXPECT_EQ(channel(decode(grey, {.channels = 0, .size = {7, 2}}), 1), channel(rgba, 3));
}

TEST(DecodeImage, MakesTheJpegConversionsThatTensorFlowRefuses) {
  for (const std::string name : {"grey.jpg", "color.jpg", "cmyk.jpg"}) {
    const Tensor rgba = decode(image_file(name), {.channels = 4}), rgb = image_answer(name + "-3");
    for (int i = 0; i < 3; ++i) EXPECT_EQ(channel(rgba, i), channel(rgb, i)) << name;
    EXPECT_EQ(channel(rgba, 3), std::vector<float>(63, 255)) << name;
  }
  const std::vector<float> grey = decode(image_file("cmyk.jpg"), {.channels = 1}).to_vector();
  const std::vector<float> rgb = image_answer("cmyk.jpg-3").to_vector();
  ASSERT_EQ(grey.size() * 3, rgb.size());
  for (std::size_t i = 0; i < grey.size(); ++i)
    EXPECT_NEAR(grey[i], 0.299 * rgb[3 * i] + 0.587 * rgb[3 * i + 1] + 0.114 * rgb[3 * i + 2], 0.501);
}

TEST(DecodeImage, MakesTheBmpAndGifConversionsThatTensorFlowRefuses) {
  for (const std::string name : {"grey.bmp", "rgb.bmp", "rgba.bmp", "still.gif"}) {
    const std::vector<float> grey = decode(image_file(name), {.channels = 1}).to_vector();
    const std::vector<float> rgb = image_answer(name + "-3").to_vector();
    ASSERT_EQ(grey.size() * 3, rgb.size());
    for (std::size_t i = 0; i < grey.size(); ++i)
      EXPECT_NEAR(grey[i], 0.299 * rgb[3 * i] + 0.587 * rgb[3 * i + 1] + 0.114 * rgb[3 * i + 2], 0.501);
  }
  const Tensor rgba = decode(image_file("transparent.gif"), {.channels = 4});
  std::vector<float> alpha = channel(image_answer("transparent.gif-3"), 0);
  EXPECT_EQ(channel(rgba, 0), alpha);
  for (float& value : alpha) value = value == 0 ? 0 : 255;
  EXPECT_GT(std::ranges::count(alpha, 0), 0);
  EXPECT_EQ(channel(rgba, 3), alpha);
}

TEST(DecodeImage, RefusesOddBmpAndGifHeaders) {
  const auto changed = [](const std::string& name, std::size_t offset, const std::string& bytes) {
    return image_file(name).replace(offset, bytes.size(), bytes);
  };
  expect_problem(changed("rgb.bmp", 18, "\0\0\x20\0"s), "2097152 wide and 3 high, past the limit");
  expect_problem(changed("rgb.bmp", 22, "\0\0\0\x80"s), "past the limit");
  expect_problem(changed("rgb.bmp", 18, "\0\x20\0\0\0\x20\0\0"s), "cut short");
  expect_problem(changed("grey.bmp", 30, "\1"), "compressed");
  expect_problem(changed("grey.bmp", 46, "\1\0"s), "its palette has no colour");
  const std::size_t frame = image_file("still.gif").find(",\0\0\0\0"s);
  expect_problem(changed("still.gif", frame + 5, "\xff\xff\xff\xff"), "65535 wide and 65535 high");
}

TEST(DecodeMask, GivesTheStoredNumbers) {
  const Tensor ids = image_answer("ids-7x10");
  for (const std::string name : {"mask_grey.png", "mask_palette.png", "mask_rgba.png", "mask_grey.gif"})
    EXPECT_TRUE(close(decode_mask(image_file(name)), ids, 0)) << name;
  std::vector<float> wide = ids.to_vector(), nonzero = wide;
  for (float& value : wide) value *= 300;
  for (float& value : nonzero) value = value > 0 ? 1 : 0;
  EXPECT_EQ(decode_mask(image_file("mask_times300.png")).to_vector(), wide);
  EXPECT_EQ(decode_mask(image_file("mask_nonzero.png")).to_vector(), nonzero);
}

TEST(DecodeMask, TakesTheNearestPixelsAsTensorFlowDoes) {
  EXPECT_TRUE(close(decode_mask(image_file("mask_palette.png"), {3, 4}), image_answer("ids-3x4"), 0));
  EXPECT_TRUE(close(decode_mask(image_file("mask_palette.png"), {16, 15}), image_answer("ids-16x15"), 0));
}

TEST(DecodeImage, SaysWhatAFileOfAnotherFormatIs) {
  expect_problem("RIFF....WEBPVP8 ", "WebP format");
  expect_problem("\0\0\0\x18"s + "ftypheic", "HEIC format");
  expect_problem("BMI,age,height,weight\n", "not a PNG, JPEG, BMP or GIF");
  expect_problem("", "empty");
  EXPECT_FALSE(starts_as_image("GIF8,GIF9"));
  for (const std::string& name : sample_names()) EXPECT_TRUE(starts_as_image(image_file(name).substr(0, 18)));
}

TEST(DecodeImage, RefusesBadOptions) {
  const std::string png = image_file("rgb.png");
  EXPECT_TRUE(refuses([&] { decode(png, {.channels = 2}); }, "channels must be"));
  for (const Shape& size : {Shape{4}, Shape{0, 4}, Shape{4, 4, 3}, Shape{100'000, 100'000}})
    EXPECT_TRUE(refuses([&] { decode(png, {.size = size}); }, "size must be"));
}

TEST(DecodeImage, RefusesHeadersPastTheLimits) {
  std::string png = image_file("rgb.png"), jpeg = image_file("color.jpg");
  put_big_endian(png, 16, 2'000'000);
  expect_problem(with_png_checksums(png), "2000000 wide and 3 high, past the limit");
  put_big_endian(png, 16, 20'000);
  put_big_endian(png, 20, 10'000);
  expect_problem(with_png_checksums(png), "past the limit of 134,217,728 pixels");
  put_big_endian(jpeg, jpeg.find("\xff\xc0") + 5, 30'000 << 16 | 60'000);
  expect_problem(jpeg, "60000 wide and 30000 high, past the limit");
}

TEST(DecodeImage, RefusesEndlessProgressiveScans) {
  std::string jpeg = image_file("progressive.jpg");
  // The first scan's last field is the number of bits that it leaves to later ones. With none, it may repeat.
  const std::size_t start = jpeg.find("\xff\xda"), end = jpeg.find("\xff\xc4", start);
  jpeg[start + 13] = 0;
  std::string scans;
  for (int i = 0; i < 600; ++i) scans += jpeg.substr(start, end - start);
  expect_problem(jpeg.substr(0, start) + scans + "\xff\xd9", "500 progressive scans");
}

TEST(DecodeImage, RefusesDamagedPixelsButNotStrayBytes) {
  std::string png = image_file("rgb.png"), jpeg = image_file("color.jpg");
  png[png.find("IDAT") + 20] ^= 1;
  expect_problem(png, "broken PNG image");
  expect_problem(jpeg.substr(0, jpeg.size() - 20) + "\xff\xd9", "premature end of data");
  jpeg.insert(jpeg.find("\xff\xda"), "stray");
  EXPECT_TRUE(close(decode(jpeg + "trailer"), image_answer("color.jpg-3"), 0));
}

TEST(DecodeImage, RefusesEveryTruncationQuietly) {
  ::testing::internal::CaptureStderr();
  for (const std::string& name : sample_names()) {
    const std::string whole = image_file(name);
    if (name == "animated.gif") continue;  // its first frame may be whole
    const std::size_t ending = 3;          // the pixels are whole without a last marker or padding
    for (std::size_t size = 18; size < whole.size() - ending; ++size)
      EXPECT_NE(problem_with(whole.substr(0, size)).find("cut short"), std::string::npos) << name << size;
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(DecodeImage, DecodesOrRefusesMutatedFilesQuietly) {
  std::mt19937 random(1);
  int decoded = 0, refused = 0;
  ::testing::internal::CaptureStderr();
  for (const std::string& name : sample_names()) {
    const std::string whole = image_file(name);
    for (int round = 0; round < 500; ++round) {
      std::string bytes = whole;
      for (int edit = 0; edit <= round % 3; ++edit) {
        const std::size_t at = random() % bytes.size();
        const auto kind = random() % 8;
        if (kind == 0) bytes.erase(at, 1 + random() % 4);
        if (kind == 1) bytes.insert(at, whole.substr(random() % whole.size(), 16));
        if (kind > 1) bytes[at] = static_cast<char>(kind < 5 ? random() : bytes[at] ^ 1 << random() % 8);
      }
      if (name.ends_with(".png")) bytes = with_png_checksums(bytes);
      const std::int64_t channels = std::array{1, 3, 4}[random() % 3];
      try {
        EXPECT_EQ(decode(bytes, {.channels = channels, .size = {4, 6}}).shape(), (Shape{4, 6, channels}));
        ++decoded;
      } catch (const BadRecord&) {
        ++refused;
      }
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(decoded, 500);
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace octavo::testing
