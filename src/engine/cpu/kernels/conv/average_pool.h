#pragma once

#include "engine/cpu/kernel.h"

namespace octavo::cpu::conv {

Kernel make_average_pool(const ir::Node& node);
Kernel make_average_pool_gradient(const ir::Node& node);

}  // namespace octavo::cpu::conv
