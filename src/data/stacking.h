#pragma once

// Tensors in host memory, joined along a new first axis.

#include "octavo/tensor.h"

namespace octavo {

/// They must agree in dtype and shape.
Tensor host_stack(const Tensors& rows);

struct Padding {
  Shape shape{};  ///< of one row. A size of `none`, or no shape at all, stands for the largest.
  double value = 0;
  bool at_front = false;
};
/// They must agree in dtype and rank, and fit in the shape.
Tensor host_stack_padded(const Tensors& rows, const Padding& padding);

/// Reads Keras's "pre" and "post". `option` is for the message.
bool means_front(const std::string& side, std::string_view option);

}  // namespace octavo
