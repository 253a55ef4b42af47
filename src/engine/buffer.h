#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace octavo::engine {

/// A tensor's elements on one device.
class Buffer {
 public:
  virtual ~Buffer() = default;
  /// Whether reading it now would not have to wait.
  virtual bool ready() const { return true; }
};
using BufferPtr = std::shared_ptr<Buffer>;

/// Elements in this process's memory. It is also the CPU engine's buffer.
class HostBuffer final : public Buffer {
 public:
  /// Uninitialized memory, aligned to a cache line.
  explicit HostBuffer(std::int64_t bytes);
  /// A read-only view of memory that `owner` keeps alive.
  HostBuffer(const void* data, std::shared_ptr<const void> owner);
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() override;

  std::byte* data() const { return data_; }
  /// Whether nothing here keeps the memory alive, so that its owner may free it once this is gone.
  bool is_borrowed() const { return !owns_memory_ && !owner_; }
  bool owns_memory() const { return owns_memory_; }

  /// No other contents of any buffer have had this number. Whoever writes to a used buffer calls `renew`.
  std::uint64_t contents_id() const { return contents_id_; }
  void renew() { contents_id_ = next_contents_id(); }

 private:
  static std::uint64_t next_contents_id();

  std::uint64_t contents_id_ = next_contents_id();
  std::byte* data_;
  bool owns_memory_;
  std::shared_ptr<const void> owner_;
};
using HostBufferPtr = std::shared_ptr<HostBuffer>;

/// The memory that this process may use, whether or not it is free now.
std::int64_t host_memory_bytes();

}  // namespace octavo::engine
