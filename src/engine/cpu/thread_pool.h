#pragma once

#include <chrono>
#include <cstdint>

namespace octavo::cpu {

/// Calls `run(task, index, thread)` for each index below `count`, on the calling thread and on up to
/// `threads - 1` helpers of its own. It waits only for calls that have begun, so a helper that gets no core
/// holds nothing up. Calls from within a task stay on that task's thread.
void run_tasks(int threads, std::int64_t count, void (*run)(const void*, std::int64_t, int),
               const void* task);

/// While it lives, this thread counts as sharing its work with others.
class SharedWork {
 public:
  SharedWork();
  SharedWork(const SharedWork&) = delete;
  SharedWork& operator=(const SharedWork&) = delete;
  ~SharedWork();

  /// How long this thread has done so, up to now.
  static std::chrono::steady_clock::duration total_time();
};

}  // namespace octavo::cpu
