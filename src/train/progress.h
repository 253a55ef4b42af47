#pragma once

#include <chrono>
#include <string>

#include "octavo/console.h"
#include "octavo/model.h"

namespace octavo {

/// Keras's progress bar. It redraws one line, or in a log prints a plain line now and then.
class Progress {
 public:
  /// A negative `total` is unknown. `verbose` is as in FitOptions.
  Progress(std::int64_t total, int verbose);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// These steps were done before it started, and take no part in the pace.
  void skip(std::int64_t steps) { skipped_ = steps; }
  /// Whether it is time for `update`. Gathering logs costs something, so callers ask first.
  bool is_due() const;
  void update(std::int64_t done, const Logs& logs);
  void finish(std::int64_t done, const Logs& logs);

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  void show(std::int64_t done, const std::string& time, double step_seconds, const Logs& logs, bool last);

  std::int64_t total_;
  int verbose_;
  Display display_;
  std::size_t open_line_size_ = 0;
  Clock::time_point start_ = Clock::now();
  double shown_at_ = 0;
  // The first update includes compilation, so the pace is measured from there.
  std::int64_t first_done_ = 0, skipped_ = 0;
  double first_seconds_ = 0;
};

}  // namespace octavo
