#pragma once

#include "engine/cpu/kernels/conv/convolution.h"
#include "engine/cpu/kernels/matmul/matmul.h"

namespace octavo::cpu::conv {

/// Convolution as matmuls over the whole batch, whose patches are gathered a few rows at a time and never
/// stored. It takes any stride and dilation, but one group and no pool.
Kernel gathered_kernel(const Convolution& convolution);

/// The forward pass: patches times the kernel.
Matmul forward_matmul(const Convolution& convolution);

}  // namespace octavo::cpu::conv
