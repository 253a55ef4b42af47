#pragma once

#include <string>
#include <vector>

// An internal class is declared ahead of the pragma, which would otherwise export its members.
namespace octavo::engine {
class Engine;
}  // namespace octavo::engine

namespace octavo::detail {
struct Access;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

/// One core that can hold tensors and compute. The default is the host, run by the built-in engine.
class Device {
 public:
  Device();

  /// Such as "/CPU:0", "/XLA_CPU:3", "/GPU:0" or "/TPU:7".
  std::string name() const;
  /// Such as "TPU v5 lite".
  std::string model() const;

  bool operator==(const Device&) const = default;

 private:
  friend struct detail::Access;
  engine::Engine* engine_;
  int index_ = 0;
};

/// While it lives, this thread's operations and functions run on the device. Outside any such scope they
/// run where their first operand that is not on the host lives, or else on the host.
class [[nodiscard]] DeviceScope {
 public:
  explicit DeviceScope(const Device& device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  Device device_;
  const Device* outer_;
};

/// How many threads the built-in engine gives to steps that are compiled from here on. The default is one
/// per core.
void set_thread_count(int threads);

}  // namespace octavo
#pragma GCC visibility pop
