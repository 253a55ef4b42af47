#pragma once

#include "octavo/config.h"

namespace octavo {

/// The same structure with a number for each size that was recorded as arithmetic on the inputs' shapes.
Config with_sizes(const Config& structure, const Tensors& inputs);
bool has_sizes(const Config& structure);

}  // namespace octavo
