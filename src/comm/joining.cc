#include <atomic>

#include "base/fail.h"
#include "base/modules.h"
#include "base/notice.h"
#include "base/optional_parts.h"
#include "comm/mpi_calls.h"

bool octavo::has_mpi() { return OCTAVO_WITH_MPI; }

namespace octavo::processes {
namespace {

std::atomic<bool> is_joined = false;

const MpiCalls& start_mpi() {
  if (!has_mpi())
    refuse("an MPI launcher started {} processes, but this Octavo was built without MPI", launched().count);
  const MpiCalls& calls = loaded_module<MpiCalls>();
  if (const int count = calls.start(); count != launched().count) {
    refuse(
        "the launcher started {} processes, but MPI sees {}; use the mpirun of the MPI that Octavo was built "
        "with",
        launched().count, count);
  }
  is_joined = true;
  if (launched().index > 0) mute_notices();
  return calls;
}

const MpiCalls& mpi() {
  static const MpiCalls& started = start_mpi();
  return started;
}

}  // namespace

void join() { mpi(); }
bool has_joined() { return is_joined; }

void start_sum(std::byte* elements, std::int64_t count, DType dtype) {
  mpi().start_sum(elements, count, dtype);
}
void finish_sum(const std::byte* elements) { mpi().finish_sum(elements); }

void advance_sums() {
  if (is_joined) mpi().advance_sums();
}

void all_gather(std::byte* blocks, std::int64_t bytes_each) { mpi().all_gather(blocks, bytes_each); }
void broadcast(std::byte* data, std::int64_t bytes, int from) { mpi().broadcast(data, bytes, from); }

void open_table() { mpi().open_table(); }
void put(const std::string& key, const std::string& value) { mpi().put(key, value); }
std::optional<std::string> get(const std::string& key, std::chrono::milliseconds timeout) {
  return mpi().get(key, timeout);
}

}  // namespace octavo::processes
