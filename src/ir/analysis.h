#pragma once

#include <functional>

#include "ir/graph.h"

namespace octavo::ir {

/// Which results may differ between replicas, given which parameters do. `on_uneven_loop` is shown the body
/// of each loop whose number of passes may differ.
std::vector<bool> varies_by_replica(const Graph& graph, const std::vector<bool>& parameter_varies,
                                    const std::function<void(const Graph&)>& on_uneven_loop = {});

/// Whether replicas meet in a graph of primitives, or in its loops.
bool has_collectives(const Graph& graph);

/// The arithmetic of a node's matmuls and convolutions by the direct method. A repeat or a while counts one
/// pass.
double count_flops(const Node& node);
double count_flops(const Graph& graph);

}  // namespace octavo::ir
