#pragma once

// Which nodes can work on a block of rows at a time, where rows lie along the first axis of every value.

#include <limits>
#include <optional>

#include "ir/graph.h"

namespace octavo::cpu {

struct RowSplit {
  std::vector<bool> is_cut;  // for each operand; the others are needed whole
  int total = -1;            // the result, if any, that is a sum over the blocks
  /// With more, the work that each block repeats, such as packing weights, would show.
  std::int64_t most_blocks = std::numeric_limits<std::int64_t>::max();
};
std::optional<RowSplit> row_split_of(const ir::Node& node);

/// Whether a node that has a `RowSplit` can be cut into so many blocks.
bool can_cut(const ir::Node& node, std::int64_t blocks);
/// Adds what the node does for one block.
ir::Values add_for_block(ir::Graph& graph, const ir::Node& node, const ir::Values& operands,
                         std::int64_t blocks);

}  // namespace octavo::cpu
