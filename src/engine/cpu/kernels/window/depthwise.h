#pragma once

#include "engine/cpu/kernels/window/convolution.h"

namespace octavo::cpu::window {

/// For a convolution in which each channel is a group with one filter. It takes no pool.
Kernel depthwise_kernel(const Convolution& convolution);

}  // namespace octavo::cpu::window
