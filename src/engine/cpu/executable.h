#pragma once

#include "engine/engine.h"

namespace octavo::cpu {

std::unique_ptr<engine::Executable> make_executable(const ir::Graph& graph,
                                                    const engine::CompileOptions& options);

}  // namespace octavo::cpu
