#include "io/input_stream.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/fail.h"
#include "io/decoding.h"

namespace octavo {

InputStream::InputStream(std::string path)
    : path_(std::move(path)), file_(open_input(path_)), piece_(is_remote(path_) ? 4 << 20 : 256 << 10) {}

InputStream InputStream::maybe_gzipped(std::string path) {
  InputStream stream(std::move(path));
  if (starts_as_gzip(stream.peek(2))) stream.inflate();
  return stream;
}

InputStream InputStream::of_text(std::string path, const std::string& encoding) {
  InputStream stored = maybe_gzipped(path);
  if (encoding.empty()) return stored;
  InputStream text;
  text.path_ = std::move(path);
  text.piece_ = stored.piece_;
  text.file_ = decoding(std::move(stored), encoding);
  text.is_decoded_ = true;
  return text;
}

void InputStream::refill(std::string_view bytes) {
  buffer_ = bytes;
  begin_ = 0;
  end_ = std::ssize(bytes);
  ended_ = true;
}

void InputStream::inflate() {
  constexpr int gzip_or_zlib = 32;
  inflater_.reset(new z_stream{}, [](z_stream* stream) {
    inflateEnd(stream);
    delete stream;
  });
  if (inflateInit2(inflater_.get(), MAX_WBITS + gzip_or_zlib) != Z_OK) throw std::bad_alloc();
  compressed_.assign(buffer_.data() + begin_, buffer_.data() + end_);
  inflater_->next_in = reinterpret_cast<Bytef*>(compressed_.data());
  inflater_->avail_in = compressed_.size();
  begin_ = end_ = 0;
  ended_ = false;
}

void InputStream::fill(std::int64_t count) {
  if (!ended_) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
  }
  // The buffer grows with the bytes that arrive, so a false length in a file costs no memory.
  while (!ended_ && end_ < count) {
    if (std::ssize(buffer_) < end_ + piece_) buffer_.resize(end_ + piece_);
    const std::span room(buffer_.data() + end_, piece_);
    const std::int64_t got = inflater_ ? read_inflated(room) : read_stored(room);
    end_ += got;
    ended_ = got < piece_;
  }
  if (end_ - begin_ >= count || damage_.empty()) return;
  const std::int64_t good_bytes = offset_ + end_ - begin_;
  begin_ = end_;
  refuse_record("{}: the compressed data is {} after {} good bytes", path_, std::exchange(damage_, {}),
                good_bytes);
}

std::int64_t InputStream::read_stored(std::span<char> to) {
  const std::int64_t got = file_->read_at(file_offset_, to);
  file_offset_ += got;
  return got;
}

std::int64_t InputStream::read_inflated(std::span<char> to) {
  z_stream& stream = *inflater_;
  stream.next_out = reinterpret_cast<Bytef*>(to.data());
  stream.avail_out = to.size();
  while (stream.avail_out > 0 && damage_.empty()) {
    if (stream.avail_in == 0) {
      compressed_.resize(piece_);
      stream.next_in = reinterpret_cast<Bytef*>(compressed_.data());
      stream.avail_in = read_stored(compressed_);
    }
    if (between_members_ && stream.avail_in == 0) break;
    if (between_members_) inflateReset(&stream);  // gzip files may be joined end to end
    const int status = ::inflate(&stream, Z_NO_FLUSH);
    between_members_ = status == Z_STREAM_END;
    if (status != Z_OK && status != Z_STREAM_END) damage_ = status == Z_BUF_ERROR ? "cut short" : "damaged";
  }
  return std::ssize(to) - stream.avail_out;
}

}  // namespace octavo
