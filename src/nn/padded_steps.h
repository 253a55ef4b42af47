#pragma once

#include "nn/step_lengths.h"

namespace octavo {

/// While it lives, this thread traces a model on padded sequences so that their real steps get the results
/// that they would get alone.
class PaddedSteps {
 public:
  /// `real` is a vector with the true value of each length.
  PaddedSteps(const StepLengths& lengths, Tensor real);
  PaddedSteps(const PaddedSteps&) = delete;
  PaddedSteps& operator=(const PaddedSteps&) = delete;
  ~PaddedSteps();

  /// As `call.run`, but with its guard if one of these lives.
  static Tensors run(const detail::LayerCall& call, const Tensors& values, bool training);

 private:
  /// Whether each step is real, in a shape that broadcasts with `x`.
  Tensor real_steps(const Tensor& x, int length) const;
  Tensors run_masked(const detail::LayerCall& call, Tensors values, int length) const;

  const StepLengths& lengths_;
  Tensor real_;
  const PaddedSteps* outer_;
};

}  // namespace octavo
