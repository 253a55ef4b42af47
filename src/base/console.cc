#include "base/console.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

namespace octavo {
namespace {

thread_local const Console* scoped = nullptr;

void write_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

ConsoleScope::ConsoleScope(Console console)
    : console_(std::move(console)), outer_(std::exchange(scoped, &console_)) {}

ConsoleScope::~ConsoleScope() { scoped = outer_; }

void write_progress(std::string_view text) {
  scoped != nullptr && scoped->write_progress ? scoped->write_progress(text) : write_stderr(text);
}

void end_progress_line() noexcept {
  try {
    write_progress("\n");
  } catch (const std::exception&) {
    return;  // the error that ended the line matters more
  }
}

Display progress_display() {
  if (scoped != nullptr && scoped->write_progress) return scoped->display;
  return isatty(STDERR_FILENO) != 0 ? Display::terminal : Display::log;
}

void write_notice(std::string_view line) {
  scoped != nullptr && scoped->write_notice ? scoped->write_notice(line) : write_stderr(line);
}

void check_interrupt() {
  if (scoped != nullptr && scoped->check_interrupt) scoped->check_interrupt();
}

}  // namespace octavo
