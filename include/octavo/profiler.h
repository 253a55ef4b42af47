#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace octavo::detail {
struct Recording;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

/// While it lives, it times every kernel that this thread runs on the built-in engine.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// Tables of time by layer and by kernel. GFLOP/s counts the direct method's arithmetic, so a kernel that
  /// needs less can exceed the processor's peak. The serial time is that in which only one thread had work.
  std::string summary() const;
  /// The first 500,000 kernel runs, for chrome://tracing or Perfetto.
  void save_trace(const std::filesystem::path& path) const;

 private:
  std::unique_ptr<detail::Recording> recording_;
};

}  // namespace octavo
#pragma GCC visibility pop
