#include "io/scattered_reader.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "base/fail.h"

namespace octavo {
namespace {

using Extent = ScatteredReader::Extent;

/// Parts that lie close enough together to take one request.
struct Run {
  std::int64_t start() const { return extents.front().offset; }
  std::int64_t size() const { return extents.back().offset + extents.back().size - start(); }

  std::span<const Extent> extents;
  char* to;  // where they go, without the gaps between them
};

[[noreturn]] void refuse_read() { refuse("cannot be read: {}", std::generic_category().message(errno)); }

std::span<const Extent> first_run(std::span<const Extent> extents) {
  constexpr std::int64_t widest_gap = 4096;    // copying this costs less than another request
  constexpr std::int64_t longest = 128 << 10;  // so that it stays in the cache
  std::size_t count = 1;
  for (; count < extents.size(); ++count) {
    const Extent &last = extents[count - 1], &next = extents[count];
    if (next.offset > last.offset + last.size + widest_gap ||
        next.offset + next.size > extents[0].offset + longest)
      break;
  }
  return extents.first(count);
}

/// `read` fills a buffer with the whole run, or else returns false.
template <class Read>
bool read_run(const Run& run, std::string& with_gaps, const Read& read) {
  if (run.extents.size() == 1) return read(run.to);
  if (std::ssize(with_gaps) < run.size()) with_gaps.resize(run.size());
  if (!read(with_gaps.data())) return false;
  char* to = run.to;
  for (const Extent& extent : run.extents)
    to = std::copy_n(with_gaps.data() + extent.offset - run.start(), extent.size, to);
  return true;
}

bool read_if_cached(int file, const Run& run, char* buffer) {
  const iovec to{buffer, static_cast<std::size_t>(run.size())};
  return preadv2(file, &to, 1, run.start(), RWF_NOWAIT) == run.size();
}

bool read_waiting(int file, const Run& run, char* buffer) {
  for (std::int64_t done = 0; done < run.size();) {
    const std::int64_t got = pread(file, buffer + done, run.size() - done, run.start() + done);
    if (got == 0) refuse("the file has become shorter while it was being read");
    if (got < 0 && errno != EINTR) refuse_read();
    done += std::max<std::int64_t>(got, 0);
  }
  return true;
}

}  // namespace

void ScatteredReader::read(const std::string& path, std::span<const Extent> extents) {
  std::size_t part = parts_.size();
  std::int64_t filled = std::ssize(buffer_);
  for (const Extent& extent : extents)
    parts_.push_back({std::exchange(filled, filled + extent.size), extent.size});
  buffer_.resize(filled);

  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!opened) refuse_read();
  const int file = fileno(opened.get());
  posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
  std::string with_gaps;
  std::vector<Run> awaited;
  while (!extents.empty()) {
    const Run run{first_run(extents), buffer_.data() + parts_[part].offset};
    extents = extents.subspan(run.extents.size());
    part += run.extents.size();
    if (read_run(run, with_gaps, [&](char* to) { return read_if_cached(file, run, to); })) continue;
    posix_fadvise(file, run.start(), run.size(), POSIX_FADV_WILLNEED);
    awaited.push_back(run);
  }
  for (const Run& run : awaited)
    read_run(run, with_gaps, [&](char* to) { return read_waiting(file, run, to); });
}

void ScatteredReader::clear() {
  buffer_.clear();
  parts_.clear();
}

}  // namespace octavo
