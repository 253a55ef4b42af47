#pragma once

// Work that depends on constant parameters alone. `prepare` marks those parameters, passes may then spend
// work on constants freely, and at the end it moves to a graph of its own.

#include <set>

#include "ir/graph.h"

namespace octavo::cpu {

/// The identity, on a constant parameter or on a loop's operand that follows from such.
extern const ir::PlainOp constant_mark_op;

ir::Body mark_constants(const ir::Graph& graph, const std::vector<bool>& is_constant_parameter);

using ValueSet = std::set<ir::Value, ir::Earlier>;
/// The values of one graph or loop body that follow from marked ones alone, and from at least one.
ValueSet find_constants(const ir::Graph& graph);

/// Multiplies a constant scale for each channel into the constant kernel before it, and joins constant
/// offsets.
ir::Body fold_constant_scales(const ir::Graph& graph);

struct SplitGraph {
  /// Its results follow the original parameters of `rest`. It is null if it would have none.
  ir::Body once;
  std::vector<int> parameters;  // of `rest`, which `once` takes
  ir::Body rest;
};
/// Neither graph has any marks.
SplitGraph split_off_constants(const ir::Graph& graph);

}  // namespace octavo::cpu
