#pragma once

// Serving an engine over gRPC, and using one that is served.

#include "engine/engine.h"
#include "octavo/worker.h"

namespace octavo::worker {

/// The engine of the worker at "HOST:PORT": the same one, for as long as its connection lasts.
engine::Engine& connect(const std::string& address);

/// It serves the engine's first `devices` while the result lives. `address` gets the port that it was given.
std::shared_ptr<void> serve(engine::Engine& engine, int devices, const WorkerOptions& options,
                            std::string& address);

}  // namespace octavo::worker
