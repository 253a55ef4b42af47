#pragma once

#include "ir/ops.h"
#include "tensor/row_tracking.h"

namespace octavo {

/// A reduction over the real rows of a step's batch.
class RowReduction {
 public:
  /// `axes` are resolved, and rise.
  RowReduction(const Tensor& x, Ints axes, bool keepdims);

  /// If not, it is a plain reduction, and the other functions are not for it.
  bool covers_rows() const { return !reduced_.empty(); }

  /// This replica's part.
  Tensor sum() const;
  /// These two cover all replicas, unless the result still has rows.
  Tensor mean() const;
  Tensor extreme(const ir::AxesOp& op) const;

 private:
  Tensor real_elements(const std::vector<ir::RowAxis>& axes) const;
  std::vector<ir::RowAxis> axes_not_padded_with(double neutral) const;
  Tensor reduced(const ir::AxesOp& op, const Tensor& x, double neutral) const;

  Tensor x_;
  Ints axes_;
  bool keepdims_;
  std::vector<ir::RowAxis> reduced_;
  bool keeps_rows_ = false;
};

}  // namespace octavo
