#pragma once

#include "nn/network.h"
#include "nn/traced/recorded_graph.h"

namespace octavo {

/// The nodes of a recorded graph that follow from the inputs by built-in layers and operations alone, up to
/// the first weights, as calls that can run before a step. Refuses a host layer that is not among them.
SharedCalls recorded_preprocessing(const Config& graph, const Symbols& inputs, const RecordedParts& parts);

}  // namespace octavo
