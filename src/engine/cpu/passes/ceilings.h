#pragma once

// The upper limit after a ReLU, as in ReLU6, which the kernel before it can apply.

#include <optional>

#include "ir/graph.h"

namespace octavo::cpu {

/// Writes where(c <= x, c, x) as minimum(x, c). They differ in their gradients alone.
ir::Body expose_ceilings(const ir::Graph& graph);

/// The positive constant c for which a node is minimum(x, c), if there is one.
std::optional<double> ceiling_of(const ir::Node& node);

}  // namespace octavo::cpu
