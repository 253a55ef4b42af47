#pragma once

// One level of Strassen's method: seven products of half the size in place of eight. The sums of quarters
// are made while they are packed, and each product goes straight to the quarters of C that need it.
//
// A result's rounding error then depends on the largest elements of two rows of A and two columns of B, and
// a NaN or an infinity may reach the other row and column.

#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu {

/// Whether the product allows it, and is large enough to gain.
bool suits_strassen(const Product& product);

/// The sizes must be even.
void multiply_by_strassen(const Product& product, std::byte* scratch);

}  // namespace octavo::cpu
