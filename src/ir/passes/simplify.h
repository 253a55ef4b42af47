#pragma once

#include "ir/graph.h"

namespace octavo::ir {

/// Merges equal nodes and drops unread nodes, unread scan outputs and the markers that only autodiff needs.
/// It runs after autodiff, and reaches into loop bodies.
Body simplify(const Graph& graph);

/// The last of those steps alone, and not in loop bodies.
Body drop_dead_nodes(const Graph& graph);

}  // namespace octavo::ir
