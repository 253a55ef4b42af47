#pragma once

#include "ir/ops.h"

namespace octavo::cpu {

/// Takes (images, pixels..., channels), and gives the mean and the variance of each channel of each image.
extern const ir::PlainOp image_moments_op;

}  // namespace octavo::cpu
