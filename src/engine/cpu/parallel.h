#pragma once

#include <algorithm>
#include <cstdint>

#include "base/numbers.h"
#include "engine/cpu/thread_pool.h"

namespace octavo::cpu {

/// How many threads kernels are planned for: unless it was set, one for each core that the process may use.
int thread_count();
/// Applies to programs compiled from here on.
void set_thread_count(int threads);

/// From here on `thread_count` is 1 on this thread, which is one of many that share the cores already.
void use_one_thread_here();

/// While it lives, `thread_count` is 1 on this thread, for planning kernels that will run inside a task.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

 private:
  bool saved_;
};

/// While it lives, this thread treats denormal floats as zero; they would slow kernels a hundredfold.
/// The caller's own arithmetic is unaffected afterwards.
class DenormalsFlushed {
 public:
  DenormalsFlushed();
  DenormalsFlushed(const DenormalsFlushed&) = delete;
  DenormalsFlushed& operator=(const DenormalsFlushed&) = delete;
  ~DenormalsFlushed();

 private:
  std::uint64_t saved_;
};

/// Calls `task(index, thread)` for each index below `count`, with `thread` below `threads`. Which thread
/// gets which index varies, so results must depend on the index alone. Tasks must not throw.
template <class Task>
void parallel_for(int threads, std::int64_t count, const Task& task) {
  const auto run = [](const void* erased, std::int64_t index, int thread) {
    (*static_cast<const Task*>(erased))(index, thread);
  };
  run_tasks(threads, count, run, &task);
}

/// Calls `task(begin, end)` on pieces of [0, count), each `grain` long but the last.
template <class Task>
void parallel_ranges(int threads, std::int64_t count, std::int64_t grain, const Task& task) {
  grain = std::max<std::int64_t>(grain, 1);
  parallel_for(threads, divide_up(count, grain),
               [&](std::int64_t piece, int) { task(piece * grain, std::min(count, (piece + 1) * grain)); });
}

}  // namespace octavo::cpu
