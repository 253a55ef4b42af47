#pragma once

// The functions of octavo/cluster.h, for any machine.

#include "engine/xla/machine.h"
#include "octavo/cluster.h"

namespace octavo {

ClusterSpec resolve_cluster(const xla::Machine& machine, const std::string& name);
std::vector<Device> list_logical_devices(const xla::Machine& machine, const std::string& kind, int count = 0);
std::vector<DeviceKindReport> survey_devices(const xla::Machine& machine);

}  // namespace octavo
