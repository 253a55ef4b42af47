#pragma once

#include "tensor/function_state.h"

namespace octavo {

/// The part of a step that gives each row the same values in every epoch, as a frozen base with no randomness
/// before it does, and the step without that part.
class FrozenFeatures {
 public:
  /// Null unless the part is worth it. `step` is a trace on one batch, and `changing` the variables that
  /// training assigns.
  static std::unique_ptr<FrozenFeatures> find(Traced step, const Variables& changing);

  std::int64_t bytes_per_row() const;
  /// From a batch, to the features of its rows.
  detail::FunctionState& extraction() { return extraction_; }
  /// The arrays that `remainder` takes before the features.
  Tensors still_needed(const Tensors& arrays) const;
  detail::FunctionState& remainder() { return remainder_; }

  /// False once a frozen weight, or anything else that the trace assumed, has changed.
  bool still_hold() const;

 private:
  FrozenFeatures(Traced step, ir::Values features, Variables sources);
  /// The step's results in the current trace, where `known` stand for values of its graph.
  ir::Values replay(const ir::ValueMap<Tensor>& known, const ir::Values& wanted) const;
  Tensors extract(const Tensors& batch) const;
  Tensors finish(const Tensors& batch) const;

  Traced step_;
  std::int64_t rows_;
  ir::Values parts_, features_;
  std::vector<std::size_t> needed_parts_;
  Variables sources_;
  std::vector<std::uint64_t> assignments_;
  detail::FunctionState extraction_, remainder_;
};

}  // namespace octavo
