#pragma once

#include "octavo/data_files.h"

namespace octavo {

/// Adapts the preprocessing layers that never were, to the rows that `validation_split` leaves for training.
/// In front of weights that are already trained, a Normalization stays as it is, and any other is refused.
void adapt_layers(const Model& model, const Data& data, double validation_split);

}  // namespace octavo
