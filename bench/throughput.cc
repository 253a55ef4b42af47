// Prints the predictions per second of one thread, and of several that share the model. Each uses one core.

#include <octavo/octavo.h>

#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

namespace ov = octavo;
using Clock = std::chrono::steady_clock;

double calls_per_second(const ov::Model& model, const ov::Tensor& batch, int threads) {
  constexpr std::chrono::seconds duration(1);
  const Clock::time_point end = Clock::now() + duration;
  std::atomic<std::int64_t> total = 0;
  std::vector<std::thread> callers;
  for (int i = 0; i < threads; ++i) {
    callers.emplace_back([&] {
      const ov::Tensor own = ov::slice(batch, 0, 0, batch.dim(0));
      std::int64_t calls = 0;
      for (; Clock::now() < end; ++calls) model.predict(own);
      total += calls;
    });
  }
  for (std::thread& caller : callers) caller.join();
  return static_cast<double>(total) / duration.count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: throughput MODEL.keras DATA.npz ROWS THREADS\n";
    return 2;
  }
  try {
    ov::set_thread_count(1);
    const ov::Model model = ov::load_model(argv[1], {.compile = false});
    const ov::Tensor batch = ov::slice(ov::load_array(argv[2], "x"), 0, 0, std::stoi(argv[3]));
    model.predict(batch);
    const double alone = calls_per_second(model, batch, 1),
                 together = calls_per_second(model, batch, std::stoi(argv[4]));
    std::cout << alone << " alone, " << together << " together, " << together / alone << " times as many\n";
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
