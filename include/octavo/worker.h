#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "octavo/device.h"

#pragma GCC visibility push(default)
namespace octavo {

struct WorkerOptions {
  /// Any host but the loopback needs TLS and a token. Port 0 takes a free one.
  std::string address = "127.0.0.1:8470";
  std::string device = "auto";  ///< as for `list_logical_devices`
  int replicas = 0;             ///< how many devices to serve; by default, all of an accelerator's
  std::filesystem::path tls_certificate{}, tls_key{};  ///< PEM files
  std::string token{};                                 ///< if set, clients must present it
  std::int64_t client_memory_bytes = 0;  ///< for each client, over all devices; by default, all there is
  int max_clients = 8;
};

/// While it lives, other processes can train on this machine's devices, as "grpc://HOST:PORT".
class Worker {
 public:
  explicit Worker(const WorkerOptions& options = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// What a client gives `Strategy::connect`.
  const std::string& address() const { return address_; }
  const std::vector<Device>& devices() const { return devices_; }

 private:
  std::vector<Device> devices_;
  std::string address_;
  std::shared_ptr<void> server_;
};

}  // namespace octavo
#pragma GCC visibility pop
