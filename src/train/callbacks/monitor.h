#pragma once

#include "octavo/callback.h"

namespace octavo {

/// Whether the logs' names are all known before training: a program's own callback may add others.
bool knows_all_logs(const FitState& fit);

/// One of the logs, and which way it gets better.
class Monitor {
 public:
  Monitor(std::string name, const std::string& mode, double min_delta = 0);

  /// Refuses a name that is not in the logs, or, before training, that will not be.
  void require_in(const FitState& fit) const;
  double read(const Logs& logs) const;
  /// Any number improves on nothing.
  bool improves(double value, const std::optional<double>& best) const;

 private:
  std::string name_;
  double sign_, min_delta_;
};

}  // namespace octavo
