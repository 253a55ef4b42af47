#pragma once

#include "octavo/callback.h"

namespace octavo {

/// A callback that adds nothing to the logs but the learning rate.
class BuiltInCallback : public CallbackDefinition {
 public:
  /// The name of the log that its state is about, if any.
  virtual std::string monitored() const { return ""; }
};

}  // namespace octavo
