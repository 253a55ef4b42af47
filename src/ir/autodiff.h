#pragma once

#include <functional>

#include "ir/graph.h"

namespace octavo::ir {

using NodeFilter = std::function<bool(const Node&)>;

/// Reverse-mode differentiation within one graph: appends the nodes that pull `cotangents` back from
/// `outputs` to `sources`. An absent cotangent is zero, and so is an absent result.
/// If `is_taped` is given, the nodes that it rejects count as constants.
Values vjp(const Values& outputs, const Values& cotangents, const Values& sources,
           const NodeFilter& is_taped = {});

}  // namespace octavo::ir
