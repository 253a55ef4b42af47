#pragma once

// What each kind of recorded node computes.

#include <vector>

#include "nn/traced/recorded_graph.h"

namespace octavo {

struct NodeContext {
  const Config& node;
  const RecordedParts& parts;
  std::vector<bool> is_batch{};  // of each input
  bool gives_batch = false;
};

/// Refuses a node that is malformed or unsupported.
NodeComputation computation_of(const NodeContext& context);

NodeComputation scan_node(const NodeContext& context);
NodeComputation while_node(const NodeContext& context);
NodeComputation gradients_node(const NodeContext& context);

}  // namespace octavo
