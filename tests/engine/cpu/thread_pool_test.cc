#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "engine/cpu/parallel.h"

namespace octavo::testing {
namespace {

bool runs_each_task_once(int threads, std::int64_t count) {
  std::vector<std::atomic<int>> runs(count);  // a lone task's inner tasks do run side by side
  std::vector<std::atomic<bool>> is_busy(threads);
  std::atomic<bool> is_sound = true;
  cpu::parallel_for(threads, count, [&](std::int64_t index, int thread) {
    if (is_busy.at(thread).exchange(true)) is_sound = false;
    cpu::parallel_for(threads, 2, [&](std::int64_t, int) { ++runs[index]; });
    is_busy[thread] = false;
  });
  return is_sound && std::ranges::all_of(runs, [](int times) { return times == 2; });
}

TEST(ThreadPool, EachTaskRunsOnceAndNoTwoShareAThreadsNumber) {
  std::vector<std::jthread> callers;
  for (int seed = 0; seed < 3; ++seed) {
    callers.emplace_back([seed] {
      std::mt19937 random(seed);
      for (int job = 0; job < 5000; ++job)
        ASSERT_TRUE(runs_each_task_once(static_cast<int>(1 + random() % 5), static_cast<int>(random() % 40)));
    });
  }
}

TEST(ThreadPool, CountsOnlyTheTimeOfTasksThatItShares) {
  const auto before = cpu::SharedWork::total_time();
  const auto nap = [](std::int64_t, int) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  cpu::parallel_for(1, 2, nap);
  cpu::parallel_for(2, 1, nap);
  EXPECT_EQ(cpu::SharedWork::total_time(), before);
  cpu::parallel_for(2, 2, nap);
  EXPECT_GE(cpu::SharedWork::total_time(), before + std::chrono::milliseconds(1));
}

TEST(ThreadPool, SleepingHelpersAreWokenAndSoIsTheCaller) {
  for (int job = 0; job < 5; ++job) {
    std::atomic<int> begun = 0;
    cpu::parallel_for(4, 4, [&](std::int64_t, int thread) {
      ++begun;
      while (begun < 4) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(3 * thread));
    });
    EXPECT_EQ(begun, 4);
  }
}

/// A forked process has none of its parent's threads.
TEST(ThreadPool, NothingWaitsForAHelperThatNeverComes) {
  ASSERT_TRUE(runs_each_task_once(4, 100));
  const pid_t child = fork();
  if (child == 0) _exit(runs_each_task_once(4, 100) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace octavo::testing
