#pragma once

// A table's rows are small, and making a Tensor for each of their cells would take longer than training on
// them. These steps do for packed rows what the field steps do for tensors.

#include "data/records/record_source.h"

namespace octavo {

/// Makes one tensor of a row from the record's tensor at the same index.
struct PackedStep {
  ir::Type type;
  std::function<void(const detail::PackedRow& record, std::size_t index, detail::PackedRow& row)> write;
};

/// For a table's cells that only take a shape, and a scale if they are numbers. Nothing if they do not fill
/// it.
std::optional<PackedStep> packed_copy(const Request& cells, const Shape& shape, double scale = 1);

/// The records must be packed, with a tensor for each step.
Dataset converted_packed(const Dataset& records, std::vector<PackedStep> steps);

}  // namespace octavo
