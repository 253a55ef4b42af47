#pragma once

#include <chrono>
#include <cstdint>

namespace octavo::cpu {

/// Calls `run(task, index, thread)` for each index below `count`, on the calling thread and on up to
/// `threads - 1` helpers of its own. It waits only for calls that have begun, so a helper that gets no core
/// holds nothing up. Calls from within a task stay on that task's thread.
void run_tasks(int threads, std::int64_t count, void (*run)(const void*, std::int64_t, int),
               const void* task);

/// How long this thread has had tasks on offer to its helpers, up to now.
std::chrono::steady_clock::duration time_in_shared_tasks();

}  // namespace octavo::cpu
