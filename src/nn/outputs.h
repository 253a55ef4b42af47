#pragma once

// What a compiled model asks of each of its outputs.

#include "octavo/model.h"

namespace octavo {

/// It may be NoLoss. The model must be compiled.
const Loss& loss_of_output(const Model& model, std::size_t output);

/// The outputs that have a loss or a metric, and so need targets. Before `compile`, all of them.
std::vector<std::size_t> scored_outputs(const Model& model);

}  // namespace octavo
