#pragma once

#include "ir/graph.h"

namespace octavo::ir {

enum class RowRole : std::uint8_t {
  other,
  fixed,  // the same for every batch
  rows,  // each row's entries, which are consecutive in the first axis, follow from that row and fixed values
};

/// The role of every value, given the parameters' roles and the number of rows. What it cannot prove is
/// `other`.
ValueMap<RowRole> find_row_roles(const Graph& graph, const std::vector<RowRole>& parameters,
                                 std::int64_t rows);

}  // namespace octavo::ir
