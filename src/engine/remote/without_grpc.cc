#include "base/fail.h"
#include "base/optional_parts.h"
#include "engine/remote/remote.h"

bool octavo::has_grpc() { return false; }

namespace octavo::worker {

engine::Engine& connect(const std::string& address) {
  refuse("cannot reach {}: this Octavo was built without gRPC", address);
}

std::shared_ptr<void> serve(engine::Engine&, int, const WorkerOptions&, std::string&) {
  refuse("cannot be a worker: this Octavo was built without gRPC");
}

}  // namespace octavo::worker
