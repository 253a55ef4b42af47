#pragma once

#include <string>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

/// A sum of products in NumPy's notation, such as "bij,bjk->bik" or "...i,ij". Operands are multiplied from
/// left to right. No operand may have the same letter twice.
Tensor einsum(const std::string& equation, const Tensors& operands);

}  // namespace octavo
#pragma GCC visibility pop
