#pragma once

// What this build was made with. Each is defined by the part itself, or by the file that takes its place.

namespace octavo {

bool has_grpc();
bool has_mpi();

}  // namespace octavo
