#include "train/progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/console.h"
#include "base/progress_bar.h"

namespace octavo {
namespace {

std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  return whole >= 60 ? fmt::format("{}:{:02}", whole / 60, whole % 60) : fmt::format("{}s", whole);
}

std::string pace(double seconds) {
  if (seconds >= 10) return fmt::format("{:.0f}s/step", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.0f}ms/step", seconds * 1e3)
                         : fmt::format("{:.0f}us/step", seconds * 1e6);
}

}  // namespace

Progress::Progress(std::int64_t total, int verbose)
    : total_(total), verbose_(verbose), display_(verbose == 1 ? progress_display() : Display::log) {}

Progress::~Progress() {
  if (open_line_size_ > 0) end_progress_line();  // an error's message gets a line of its own
}

bool Progress::is_due() const {
  return verbose_ == 1 && seconds() - shown_at_ >= (display_ == Display::log ? 30 : 0.1);
}

void Progress::update(std::int64_t done, const Logs& logs) {
  const double now = seconds();
  const double step_seconds = (now - first_seconds_) / static_cast<double>(std::max<std::int64_t>(
                                                           done - std::max(first_done_, skipped_), 1));
  if (first_done_ == 0) {
    first_done_ = done;
    first_seconds_ = now;
  }
  const std::string time =
      total_ < 0 ? clock_time(now) : "ETA " + clock_time(step_seconds * static_cast<double>(total_ - done));
  show(done, time, step_seconds, logs, false);
}

void Progress::finish(std::int64_t done, const Logs& logs) {
  total_ = std::max<std::int64_t>(done, 1);
  if (verbose_ > 0)
    show(done, clock_time(seconds()),
         seconds() / static_cast<double>(std::max<std::int64_t>(done - skipped_, 1)), logs, true);
}

void Progress::show(std::int64_t done, const std::string& time, double step_seconds, const Logs& logs,
                    bool last) {
  const bool redraws = display_ != Display::log;
  const std::string total = total_ < 0 ? "?" : std::to_string(total_);
  std::string line =
      fmt::format("{:>{}}/{} {} {} {}", done, total.size(), total,
                  redraws && total_ > 0 ? progress_bar(done, total_) : "-", time, pace(step_seconds));
  for (const bool validation : {false, true}) {
    for (const auto& [name, value] : logs) {
      if (name.starts_with("val_") != validation) continue;
      const bool tiny = value != 0 && std::abs(value) < 1e-3;
      line += tiny ? fmt::format(" - {}: {:.4e}", name, value) : fmt::format(" - {}: {:.4f}", name, value);
    }
  }
  // A notebook erases nothing, so the line must cover the one before it.
  if (display_ == Display::notebook) line.resize(std::max(line.size(), open_line_size_), ' ');
  const bool stays_open = redraws && !last;
  open_line_size_ = stays_open ? line.size() : 0;
  // Wrapping is off while a line is redrawn, or a narrow terminal would fill with its copies.
  if (display_ == Display::terminal) line = "\033[K" + (stays_open ? "\033[?7l" + line + "\033[?7h" : line);
  write_progress(fmt::format("{}{}{}", redraws ? "\r" : "", line, stays_open ? "" : "\n"));
  shown_at_ = seconds();
}

}  // namespace octavo
