// MPI's errors end the whole job, so no call's status needs a check.

#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "base/modules.h"
#include "comm/module/table.h"
#include "comm/mpi_calls.h"

namespace octavo::mpi {
namespace {

constexpr std::int64_t most_per_call = 1 << 30;  // MPI counts in int

MPI_Comm everyone;  // apart from the program's own communicators
int process_count = 0;

struct Sum {
  const std::byte* elements;
  MPI_Request request;
};
thread_local std::vector<Sum> unfinished;

/// Finalizing waits for the others. A process that failed leaves without, so that the launcher ends them.
void leave(int status, void*) {
  int is_over = 0;
  MPI_Finalized(&is_over);
  if (status == 0 && is_over == 0) MPI_Finalize();
}

int start() {
  int is_running = 0, threading = 0;
  MPI_Initialized(&is_running);
  if (is_running == 0) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
    on_exit(leave, nullptr);
  }
  MPI_Comm_dup(MPI_COMM_WORLD, &everyone);
  MPI_Comm_set_errhandler(everyone, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_size(everyone, &process_count);
  return process_count;
}

void start_sum(std::byte* elements, std::int64_t count, DType dtype) {
  constexpr std::int64_t element_bytes = 4;
  for (std::int64_t done = 0; done < count; done += most_per_call) {
    MPI_Iallreduce(MPI_IN_PLACE, elements + done * element_bytes,
                   static_cast<int>(std::min(count - done, most_per_call)),
                   dtype == float32 ? MPI_FLOAT : MPI_INT32_T, MPI_SUM, everyone,
                   &unfinished.emplace_back(Sum{elements, MPI_REQUEST_NULL}).request);
  }
}

void finish_sum(const std::byte* elements) {
  for (Sum& sum : unfinished) {
    if (sum.elements == elements) MPI_Wait(&sum.request, MPI_STATUS_IGNORE);
  }
  std::erase_if(unfinished, [&](const Sum& sum) { return sum.elements == elements; });
}

void advance_sums() {
  int is_done = 0;
  for (Sum& sum : unfinished) MPI_Test(&sum.request, &is_done, MPI_STATUS_IGNORE);
}

void broadcast(std::byte* data, std::int64_t bytes, int from) {
  for (std::int64_t done = 0; done < bytes; done += most_per_call)
    MPI_Bcast(data + done, static_cast<int>(std::min(bytes - done, most_per_call)), MPI_BYTE, from, everyone);
}

void all_gather(std::byte* blocks, std::int64_t bytes_each) {
  if (bytes_each <= most_per_call) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, blocks, static_cast<int>(bytes_each), MPI_BYTE, everyone);
    return;
  }
  for (int from = 0; from < process_count; ++from) broadcast(blocks + from * bytes_each, bytes_each, from);
}

constexpr processes::MpiCalls calls{.start = start,
                                    .start_sum = start_sum,
                                    .finish_sum = finish_sum,
                                    .advance_sums = advance_sums,
                                    .all_gather = all_gather,
                                    .broadcast = broadcast,
                                    .open_table = open_table,
                                    .put = put,
                                    .get = get};

}  // namespace
}  // namespace octavo::mpi

const void* octavo_module() { return &octavo::mpi::calls; }
