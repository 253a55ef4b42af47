#pragma once

#include <vector>

#include "octavo/device.h"

namespace octavo {

/// This process's devices among those that run one program together, one per replica, all on one engine.
/// Every process has equally many.
struct Replicas : std::vector<Device> {
  using vector::vector;
  Replicas(std::vector<Device> here, int own_process = 0, int all_processes = 1)
      : vector(std::move(here)), process(own_process), processes(all_processes) {}

  /// Over all processes.
  int total() const { return static_cast<int>(size()) * processes; }
  /// The number, among them, of the first one here.
  int first() const { return static_cast<int>(size()) * process; }
  bool operator==(const Replicas&) const = default;

  int process = 0, processes = 1;
};

}  // namespace octavo
