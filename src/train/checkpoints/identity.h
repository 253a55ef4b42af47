#pragma once

// What two runs must have in common for one to go on from the other's checkpoint. The devices, the
// precision, the number of epochs and the callbacks are free.

#include "octavo/model.h"

namespace octavo {

/// An object whose keys complete "a run with another ...".
Config identify_run(const Model& model, const Data& training, const FitOptions& options);
/// Its entry for the optimizer, which changes with the learning rate.
Config identify_optimizer(const Model& model);

}  // namespace octavo
