#pragma once

// For a program that shows progress itself, or that must be able to stop a run.

#include <cstdint>
#include <functional>
#include <string_view>

#pragma GCC visibility push(default)
namespace octavo {

/// What progress is shown on.
enum class Display : std::uint8_t {
  log,       ///< takes whole lines, now and then
  notebook,  ///< also knows colours and carriage returns
  terminal,  ///< also erases lines
};

/// A function that is not set keeps the default: text goes to stderr, and nothing interrupts.
struct Console {
  /// Takes what `verbose` asks for, in pieces that need not be lines.
  std::function<void(std::string_view text)> write_progress{};
  Display display = Display::log;  ///< of `write_progress`
  /// Takes a line on how the run differs from what one may expect. A process says each only once.
  std::function<void(std::string_view line)> write_notice{};
  /// Runs before each launch of `fit`, `evaluate` and `predict`. What it throws comes out of that call, and
  /// the model keeps the steps that it has taken.
  std::function<void()> check_interrupt{};
};

/// While it lives, this thread's calls use the console. A dataset's own threads still write to stderr.
class [[nodiscard]] ConsoleScope {
 public:
  explicit ConsoleScope(Console console);
  ConsoleScope(const ConsoleScope&) = delete;
  ConsoleScope& operator=(const ConsoleScope&) = delete;
  ~ConsoleScope();

 private:
  Console console_;
  const Console* outer_;
};

}  // namespace octavo
#pragma GCC visibility pop
