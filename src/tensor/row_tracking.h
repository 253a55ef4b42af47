#pragma once

// Which axes of a step's tensors hold the rows of its batch. Outside a step on a batch, no tensor has rows
// and these functions change nothing.

#include "ir/row_analysis.h"
#include "octavo/tensor.h"

namespace octavo {

class Trace;

/// One trace's analysis.
struct RowTracker {
  ir::RowAnalysis analysis;
  std::uint64_t trace = 0;
  Tensor real_rows;                   // on this replica
  std::shared_ptr<RowTracker> outer;  // for a loop's body
};

/// Starts to follow the first axis of these arguments, whose rows the current trace has just been told.
void track_rows(const Tensors& batch);
/// For a loop's body; null if `outer` is.
std::shared_ptr<RowTracker> tracker_inside(const std::shared_ptr<RowTracker>& outer, const Trace& body);

ir::RowFacts row_facts(const Tensor& x);
/// Gives `x`, which must be a value that nothing has read yet.
Tensor with_row_facts(const Tensor& x, const ir::RowFacts& facts);
/// The same for any value, as an identity node. `as_share` does not look behind one.
Tensor copy_with_row_facts(const Tensor& x, const ir::RowFacts& facts);

/// The same values, no longer taken for batches.
Tensors without_rows(Tensors values);
/// For a new `x` whose first axis is that of `batch`. `padding` is what its padding rows are known to hold.
Tensor with_rows_of(const Tensor& x, const Tensor& batch, std::optional<double> padding = {});
/// For a new `x` whose first axis has `entries` for each row. If its size says otherwise, it is no batch.
Tensor as_batch(const Tensor& x, std::int64_t entries = 1);

/// The facts of a value once it has gained an axis, or lost one.
ir::RowFacts with_axis(ir::RowFacts facts, std::int64_t axis);
ir::RowFacts without_axis(ir::RowFacts facts, std::int64_t axis);

/// Carries rows into a loop's body and out of it.
class LoopRows {
 public:
  LoopRows(const Tensors& initial, const Tensors& sequences);
  void enter(const Tensors& carries, const Tensors& slices) const;
  /// `results` are the body's carries and then its outputs.
  Tensors leave(const Tensors& results);
  Tensors finish(const Tensors& results) const;

 private:
  std::vector<ir::RowFacts> carries_, sequences_, results_;
};

}  // namespace octavo
