#include "engine/cpu/thread_pool.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <memory>
#include <system_error>
#include <thread>

#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

thread_local bool is_in_task = false;
thread_local int sharing_depth = 0;
thread_local Clock::time_point sharing_since;
thread_local Clock::duration shared_time{};  // before that

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Where threads sleep until a condition on sequentially consistent atomics may have come true.
class Wakeup {
 public:
  /// It spins for `spin_time` first, since waking a thread takes longer than many a kernel.
  template <class Condition>
  void wait_until(const Condition& holds, Clock::duration spin_time) {
    constexpr auto pure_spin = 20us;
    const Clock::time_point start = Clock::now();
    for (Clock::duration waited{}; waited < spin_time; waited = Clock::now() - start) {
      if (holds()) return;
      // Any other thread that wants this core makes better use of it.
      if (waited > pure_spin) std::this_thread::yield();
      relax();
    }
    ++sleepers_;
    for (std::uint32_t seen = wakings_; !holds(); seen = wakings_) futex(FUTEX_WAIT_PRIVATE, seen);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    ++wakings_;
    futex(FUTEX_WAKE_PRIVATE, INT_MAX);
  }

 private:
  // The waits of std::atomic lose wakings in GCC 11 and 12.
  void futex(int operation, std::uint32_t value) { syscall(SYS_futex, &wakings_, operation, value, nullptr); }

  std::atomic<std::uint32_t> wakings_ = 0, sleepers_ = 0;
};

struct Job {
  void (*run)(const void*, std::int64_t, int);
  const void* task;
  std::int64_t count;
};

/// What a thread shares with its helpers. It has one job at a time.
class Board {
 public:
  void run(int threads, const Job& job) {
    job_ = job;
    unfinished_ = job.count;
    offer_ = std::int64_t{threads} << count_bits | job.count;
    offered_.notify();
    work(0);
    finished_.wait_until([&] { return unfinished_ == 0; }, spin_time);
  }

  void help(int thread) {
    const DenormalsFlushed flushed;
    while (!is_closed_) {
      work(thread);
      offered_.wait_until([&] { return is_open_to(thread, offer_) || is_closed_; }, spin_time);
    }
  }

  void close() {
    is_closed_ = true;
    offered_.notify();
  }

 private:
  static constexpr int count_bits = 44;
  static constexpr auto spin_time = 500us;

  static std::int64_t unclaimed(std::int64_t offer) { return offer & ((std::int64_t{1} << count_bits) - 1); }
  static bool is_open_to(int thread, std::int64_t offer) {
    return unclaimed(offer) > 0 && thread < offer >> count_bits;
  }

  /// The job is read only after a claim, since it cannot end before that task has.
  void work(int thread) {
    is_in_task = true;
    std::int64_t done = 0;
    for (std::int64_t offer = offer_; is_open_to(thread, offer);) {
      if (!offer_.compare_exchange_weak(offer, offer - 1)) continue;
      job_.run(job_.task, job_.count - unclaimed(offer), thread);
      ++done;
      offer = offer_;
    }
    is_in_task = false;
    if (done > 0 && (unfinished_ -= done) == 0) finished_.notify();
  }

  // The threads that may take part, and below them the number of unclaimed tasks, so that both change at
  // once.
  alignas(64) std::atomic<std::int64_t> offer_ = 0;
  Job job_{};
  std::atomic<bool> is_closed_ = false;
  alignas(64) std::atomic<std::int64_t> unfinished_ = 0;
  alignas(64) Wakeup offered_, finished_;
};

/// Its helpers are never joined, since a forked process has lost them.
class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    board_->close();
    is_in_task = true;  // so that the thread's later destructors compute without this pool
  }

  void run(int threads, const Job& job) {
    while (threads_ < threads) add_helper();
    board_->run(threads, job);
  }

 private:
  void add_helper() {
    try {
      std::thread([board = board_, thread = threads_++] { board->help(thread); }).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads, and the others do this one's share.
    }
  }

  std::shared_ptr<Board> board_ = std::make_shared<Board>();
  int threads_ = 1;
};

}  // namespace

void run_tasks(int threads, std::int64_t count, void (*run)(const void*, std::int64_t, int),
               const void* task) {
  if (threads == 1 || count <= 1 || is_in_task) {
    for (std::int64_t index = 0; index < count; ++index) run(task, index, 0);
    return;
  }
  thread_local ThreadPool pool;
  const DenormalsFlushed flushed;
  const SharedWork shared;
  pool.run(threads, {run, task, count});
}

SharedWork::SharedWork() {
  if (sharing_depth++ == 0) sharing_since = Clock::now();
}

SharedWork::~SharedWork() {
  if (--sharing_depth == 0) shared_time += Clock::now() - sharing_since;
}

Clock::duration SharedWork::total_time() {
  return sharing_depth > 0 ? shared_time + (Clock::now() - sharing_since) : shared_time;
}

}  // namespace octavo::cpu
