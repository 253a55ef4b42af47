#include "io/decoding.h"

#include <iconv.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "octavo/types.h"

namespace octavo {
namespace {

constexpr char not_utf8 = '\xfe';

/// How far to go on after bytes that are no character.
std::size_t code_unit_bytes(const std::string& encoding) {
  std::string name = lowercase(encoding);
  std::erase(name, '-');
  if (name.starts_with("utf32") || name.starts_with("ucs4")) return 4;
  return name.starts_with("utf16") || name.starts_with("ucs2") ? 2 : 1;
}

class DecodedFile final : public InputFile {
 public:
  DecodedFile(InputStream text, std::string encoding)
      : text_(std::move(text)),
        encoding_(std::move(encoding)),
        decoder_(iconv_open("UTF-8", encoding_.c_str())) {
    if (reinterpret_cast<std::intptr_t>(decoder_) == -1) {
      refuse(
          "no encoding is named '{}' (--encoding); `iconv --list` has the names, such as cp1252, latin1 and "
          "utf-16",
          encoding_);
    }
  }
  DecodedFile(const DecodedFile&) = delete;
  DecodedFile& operator=(const DecodedFile&) = delete;
  ~DecodedFile() override { iconv_close(decoder_); }

  std::int64_t size() override { return none; }

  std::int64_t read_at(std::int64_t /*where the last read ended*/, std::span<char> to) override {
    while (decoded_.size() < to.size() && !has_ended_) decode_more();
    const std::size_t count = decoded_.copy(to.data(), to.size());
    decoded_.erase(0, count);
    return static_cast<std::int64_t>(count);
  }

 private:
  void decode_more() {
    constexpr std::size_t longest_character = 16, growth = 4;
    const std::string_view bytes = text_.peek(longest_character);
    has_ended_ = bytes.empty();
    std::string piece(growth * (bytes.size() + longest_character), '\0');
    char *from = const_cast<char*>(bytes.data()), *to = piece.data();
    std::size_t unread = bytes.size(), room = piece.size();
    // Without input, iconv gives a last letter that was waiting for an accent.
    iconv(decoder_, has_ended_ ? nullptr : &from, &unread, &to, &room);
    if (!has_ended_ && unread == bytes.size()) {
      unread -= std::min(unread, unit_bytes_);
      *to++ = not_utf8;
    }
    text_.consume(static_cast<std::int64_t>(bytes.size() - unread));
    decoded_.append(piece.data(), to);
  }

  InputStream text_;
  std::string encoding_;
  iconv_t decoder_;
  std::size_t unit_bytes_ = code_unit_bytes(encoding_);
  std::string decoded_;  // and not yet given
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<InputFile> decoding(InputStream text, const std::string& encoding) {
  return std::make_unique<DecodedFile>(std::move(text), encoding);
}

}  // namespace octavo
