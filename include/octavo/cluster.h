#pragma once

#include <string>
#include <vector>

#include "octavo/device.h"

#pragma GCC visibility push(default)
namespace octavo {

/// Where a run's devices are.
struct ClusterSpec {
  std::string device;  ///< as for `list_logical_devices`
  int process_index = 0, num_processes = 1;
  std::vector<std::string> tpu_hosts{};  ///< those of the TPU that this machine is part of
};

/// From a kind of device or a worker's address, and from the environment: COLAB_TPU_ADDR,
/// TPU_WORKER_HOSTNAMES with TPU_WORKER_ID, and an MPI launcher's variables. An empty name or "local" is the
/// best that this machine has. Nothing is opened, and no server is asked.
ClusterSpec resolve_cluster(const std::string& name = "auto");

/// The cores of one kind: "auto" (TPU if there is one, else GPU, else CPU), "cpu" (the built-in engine),
/// "xla-cpu", "gpu", "tpu", a worker's "grpc://HOST:PORT", or the path of a PJRT plugin. With `count` 0 it
/// gives all that there are, which for this machine's two kinds of CPU is one; those can be asked for any
/// number. A kind that is present but cannot be used is an error, never a silent fall back.
std::vector<Device> list_logical_devices(const std::string& kind = "auto", int count = 0);

/// The device with a name such as "/TPU:0", "/GPU:1", "/XLA_CPU:3" or "/CPU:0".
Device find_device(const std::string& name);

struct DeviceKindReport {
  std::string kind;
  std::vector<Device> devices;  ///< empty if it cannot be used
  std::string note;             ///< where it was found, or why not and how to get it
};

/// What this machine offers, one entry per kind.
std::vector<DeviceKindReport> survey_devices();

}  // namespace octavo
#pragma GCC visibility pop
