#pragma once

#include "engine/cpu/fused/compiled_loop.h"

namespace octavo::cpu {

/// Its memory is never writable and executable at once. It is null if the system refuses that memory.
std::shared_ptr<const CompiledLoop> write_avx2_loop(const LoopPlan& plan);

}  // namespace octavo::cpu
