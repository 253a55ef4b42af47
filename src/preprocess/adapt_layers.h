#pragma once

#include "octavo/data_files.h"

namespace octavo {

/// Adapts the preprocessing layers that never were, to the rows that `validation_split` leaves for training.
/// Those in front of weights that are already trained stay as they are.
void adapt_layers(const Model& model, const Data& data, double validation_split);

}  // namespace octavo
