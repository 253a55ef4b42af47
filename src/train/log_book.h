#pragma once

#include <span>

#include "octavo/function.h"
#include "octavo/logs.h"
#include "octavo/metric.h"

namespace octavo {

/// The metrics that a step updates, under the names that the logs give them.
class LogBook {
 public:
  struct Entry {
    std::string name;
    Metric metric;
    std::int64_t output = none;  // set for a compiled metric
    bool weighted = false;
    mutable Shape shape{};  // of its result, known once that has been traced
  };

  LogBook();
  LogBook(const LogBook&) = delete;
  LogBook& operator=(const LogBook&) = delete;

  /// A name that is taken gets a number.
  void add(Entry entry);
  const std::vector<Entry>& entries() const { return entries_; }

  void reset() const;
  /// Starts computing the results on that device, and does not wait for them.
  Tensor launch(const Device& device) const;
  Logs read(const Tensor& launched) const;
  /// Logs of that form, with zeros. A step must have been traced.
  Logs blank() const;
  /// That of the metric behind a result's name or one of its keys.
  Direction direction_of(const std::string& log_name) const;

 private:
  Tensor results() const;
  static Logs logs_of(const Entry& entry, std::span<const float> values);

  std::vector<Entry> entries_;
  const Function<Tensor> results_;
  mutable bool has_traced_results_ = false;
};

}  // namespace octavo
