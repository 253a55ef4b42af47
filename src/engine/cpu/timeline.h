#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "engine/cpu/schedule.h"

namespace octavo::cpu {

/// While it lives, it records every kernel that this thread launches.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  struct Label {
    std::string layer, kernel;
    auto operator<=>(const Label&) const = default;
  };
  struct Totals {
    double seconds = 0, flops = 0;
    double serial_seconds = 0;  // in which no other thread had anything to do
    std::int64_t calls = 0;
  };
  struct Event {
    const Label* label;
    double start, seconds;
  };
  /// Totals go on past this, but the trace stops.
  static constexpr std::size_t most_events = 500'000;

  Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  /// Whether this thread has one.
  static bool is_recording();

  void record(const Step& step, std::int64_t replicas, Clock::time_point start, Clock::duration shared);

  const std::map<Label, Totals>& totals() const { return totals_; }
  const std::vector<Event>& events() const { return events_; }

 private:
  Timeline* outer_;
  Clock::time_point origin_ = Clock::now();
  std::map<Label, Totals> totals_;
  std::vector<Event> events_;
};

/// Times one step for the thread's timeline, if there is one.
class TimedStep {
 public:
  TimedStep(const Step& step, std::int64_t replicas);
  TimedStep(const TimedStep&) = delete;
  TimedStep& operator=(const TimedStep&) = delete;
  ~TimedStep();

 private:
  Timeline* timeline_;
  const Step& step_;
  std::int64_t replicas_;
  Timeline::Clock::time_point start_;
  Timeline::Clock::duration shared_before_{};
};

}  // namespace octavo::cpu
