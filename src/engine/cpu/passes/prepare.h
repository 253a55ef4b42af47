#pragma once

#include "ir/graph.h"
#include "octavo/precision.h"

namespace octavo::cpu {

/// Rewrites a graph into the nodes that this engine runs, keeping its parameters and results.
/// With `is_constant_parameter`, the result is for `split_off_constants`.
ir::Body prepare(const ir::Graph& graph, const std::vector<bool>& is_constant_parameter = {},
                 MatmulPrecision precision = MatmulPrecision::fast);
/// Extends the collectives of one prepared graph or loop body to all processes.
ir::Body span_processes(const ir::Graph& graph, std::int64_t replicas_here);

// A pass for each family of kernels. It sees one simplified graph or loop body,
// with composites intact, and may put private ops in place of the patterns it has kernels for.
ir::Body fuse_recurrences(const ir::Graph& graph);
ir::Body fuse_convs(const ir::Graph& graph);
ir::Body fuse_crossentropies(const ir::Graph& graph);
ir::Body fuse_matmuls(const ir::Graph& graph);
ir::Body sum_by_image(const ir::Graph& graph);

/// Has row-wise nodes on large values run together, block by block. It comes last, since it repeats nodes
/// that `simplify` would merge again.
ir::Body chain_blocks(const ir::Graph& graph);

// These see one graph or loop body once its composites are expanded.
ir::Body split_table_updates(const ir::Graph& graph);
ir::Body hasten_results(const ir::Graph& graph);
/// Packs and transforms constant weights in nodes of their own. It needs the kernels' final shapes.
ir::Body pack_constants(const ir::Graph& graph);

}  // namespace octavo::cpu
