#pragma once

#include "octavo/initializers.h"

namespace octavo {

/// For a kernel with several input or output axes, which variance scaling would take for a convolution's.
Initializer with_fan_in(const Initializer& initializer, std::int64_t fan_in);

}  // namespace octavo
