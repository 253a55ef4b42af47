#pragma once

#include "octavo/callback.h"

namespace octavo {

/// A callback that adds nothing to the logs but the learning rate.
class BuiltInCallback : public CallbackDefinition {};

}  // namespace octavo
