#pragma once

// Sorts a graph into stages that run one after another. Odd stages are chains: nodes on large values that can
// all work on the same block of rows. A chain ends where a node needs all rows, as batch normalization does
// for its statistics. Even stages hold every other node.
//
// Large elementwise nodes belong to no stage of their own. They are computed where they are read, and again
// in later stages if they follow from one large value, such as an activation from the output of a
// convolution.

#include <map>
#include <set>

#include "ir/graph.h"

namespace octavo::cpu {

/// Whether a value outgrows the caches by enough that a chain should keep it out of memory.
bool is_large(ir::Value value);

struct ChainPlan {
  static bool is_chain(int stage) { return stage % 2 == 1; }

  std::map<int, std::vector<const ir::Node*>> stages;  // each in topological order
  ir::ValueMap<int> kept;  // for values that a later stage reads, the one that gives them
};
/// A node that cannot be cut into `least_blocks` joins no chain.
ChainPlan plan_chains(const ir::Graph& graph, std::int64_t least_blocks);

}  // namespace octavo::cpu
