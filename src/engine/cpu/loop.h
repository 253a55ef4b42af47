#pragma once

#include "engine/cpu/kernel.h"

namespace octavo::cpu {

/// The kernel for scan, repeat and while. The body is planned once, and updates its carries in place.
Kernel make_loop_kernel(const ir::Node& node, std::int64_t replicas);

}  // namespace octavo::cpu
