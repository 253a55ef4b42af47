#include "engine/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/cgroup.h"
#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"

namespace octavo::engine {
namespace {

std::byte* allocate(std::int64_t bytes) {
  // Huge pages spare large tensors most of their page faults and TLB misses.
  constexpr std::int64_t cache_line = 64, huge_page = 2 << 20;
  const std::int64_t alignment = bytes >= 2 * huge_page ? huge_page : cache_line;
  const std::int64_t size = round_up(bytes + 1, alignment);
  void* memory = std::aligned_alloc(alignment, size);
  if (memory == nullptr) throw OutOfMemory("out of memory while allocating " + readable_bytes(bytes));
  if (alignment == huge_page) madvise(memory, size, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

}  // namespace

HostBuffer::HostBuffer(std::int64_t bytes) : data_(allocate(bytes)), owns_memory_(true) {}

HostBuffer::HostBuffer(const void* data, std::shared_ptr<const void> owner)
    : data_(static_cast<std::byte*>(const_cast<void*>(data))),
      owns_memory_(false),
      owner_(std::move(owner)) {}

std::uint64_t HostBuffer::next_contents_id() {
  static std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

HostBuffer::~HostBuffer() {
  if (owns_memory_) std::free(data_);
}

std::int64_t host_memory_bytes() {
  const std::int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::optional<double> limit = cgroup_memory_bytes();
  return limit && *limit < static_cast<double>(installed) ? static_cast<std::int64_t>(*limit) : installed;
}

}  // namespace octavo::engine
