#pragma once

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct EinsumDenseOptions {
  std::string activation = "linear";
  std::optional<std::string> bias_axes{};  ///< letters of the output; without any there is no bias
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, bias_constraint{};
  std::string name{};
};
/// The equation is of the input and the kernel, such as "abc,cd->abd". `output_shape` leaves out the batch
/// axis and those of "...".
struct EinsumDense : Layer {
  EinsumDense(const std::string& equation, const OneOrMore<std::int64_t>& output_shape,
              const EinsumDenseOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
