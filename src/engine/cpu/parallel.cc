#include "engine/cpu/parallel.h"

#include <omp.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "base/cgroup.h"
#include "comm/processes.h"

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
  const int allowed = omp_get_max_threads();  // by OMP_NUM_THREADS, or else by the process's affinity
  const int processes = processes::launched().count_on_host;
  double share = allowed;
  if (processes > 1) share = std::floor(static_cast<double>(std::thread::hardware_concurrency()) / processes);
  if (const std::optional<double> quota = cgroup_cpu_quota())
    share = std::min(share, std::ceil(*quota / processes));
  return std::clamp(static_cast<int>(share), 1, allowed);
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

OneThread::OneThread() : saved_(uses_one_thread) { uses_one_thread = true; }
OneThread::~OneThread() { uses_one_thread = saved_; }

DenormalsFlushed::DenormalsFlushed() : saved_(float_control()) { set_float_control(saved_ | flush_bits); }
DenormalsFlushed::~DenormalsFlushed() { set_float_control(saved_); }

}  // namespace octavo::cpu
