#include "engine/cpu/parallel.h"

#include <omp.h>

#include <atomic>
#include <thread>

#include "base/processes.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace octavo::cpu {
namespace {

std::atomic<int> chosen_threads{0};
thread_local bool uses_one_thread = false;

#if defined(__x86_64__)
constexpr std::uint64_t flush_bits = 0x8040;  // flush-to-zero and denormals-are-zero
std::uint64_t float_control() { return _mm_getcsr(); }
void set_float_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#else
// Arm cores handle denormals at full speed.
constexpr std::uint64_t flush_bits = 0;
std::uint64_t float_control() { return 0; }
void set_float_control(std::uint64_t) {}
#endif

/// The processes that a launcher starts on one host share its cores.
int default_thread_count() {
  const int processes = processes::launched().count_on_host, all = omp_get_max_threads();
  if (processes == 1) return all;
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / processes, 1, all);
}

}  // namespace

int thread_count() {
  if (uses_one_thread) return 1;
  static const int available = default_thread_count();
  return chosen_threads > 0 ? chosen_threads.load() : available;
}

void set_thread_count(int threads) { chosen_threads = threads; }

void use_one_thread_here() {
  uses_one_thread = true;
  omp_set_num_threads(1);  // for oneDNN
}

DenormalsFlushed::DenormalsFlushed() : saved_(float_control()) { set_float_control(saved_ | flush_bits); }
DenormalsFlushed::~DenormalsFlushed() { set_float_control(saved_); }

void run_tasks(int threads, std::int64_t count, void (*run)(const void*, std::int64_t, int),
               const void* task) {
  if (threads == 1 || count <= 1) {
    for (std::int64_t index = 0; index < count; ++index) run(task, index, 0);
    return;
  }
#pragma omp parallel num_threads(threads)
  {
    const DenormalsFlushed flushed;
    const int thread = omp_get_thread_num();
#pragma omp for schedule(dynamic) nowait
    for (std::int64_t index = 0; index < count; ++index) run(task, index, thread);
  }
}

}  // namespace octavo::cpu
