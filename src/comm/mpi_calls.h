#pragma once

#include "comm/processes.h"

namespace octavo::processes {

/// What processes.h asks of MPI; see base/modules.h.
struct MpiCalls {
  static constexpr const char* module_name = "mpi";

  /// Gives the number of processes that MPI sees.
  int (*start)();
  decltype(&processes::start_sum) start_sum;
  decltype(&processes::finish_sum) finish_sum;
  decltype(&processes::advance_sums) advance_sums;
  void (*all_gather)(std::byte* blocks, std::int64_t bytes_each);
  decltype(&processes::broadcast) broadcast;
  decltype(&processes::open_table) open_table;
  decltype(&processes::put) put;
  decltype(&processes::get) get;
};

}  // namespace octavo::processes
