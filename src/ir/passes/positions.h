#pragma once

#include "ir/graph.h"

namespace octavo::ir {

/// A vector that is computed from its positions and then reshaped, as dropout's bits are, is computed in its
/// final shape instead. A TPU tiles the last two axes, so the reshape would write the whole vector out.
Body shape_positions(const Graph& graph);

}  // namespace octavo::ir
