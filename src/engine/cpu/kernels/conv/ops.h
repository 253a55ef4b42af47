#pragma once

// The ops that `fuse_convs` and `pack_constants` bring into a graph. They exist in this engine only.

#include "engine/cpu/kernels/conv/convolution.h"
#include "ir/passes/pools.h"

namespace octavo::cpu::conv {

/// The flags are those of `Convolution`.
struct FusedConvAttributes {
  ir::ConvAttributes conv{};
  Shape image{}, kernel{};
  bool for_image = false, for_kernel = false;
  Ints pool{};  // the window, or nothing
  bool bias = false, relu = false;
  double ceiling = no_ceiling;
  std::int64_t arithmetic = 0;  // an `Arithmetic`
  bool prepared_kernel = false;
  OCTAVO_FIELDS(conv, image, kernel, for_image, for_kernel, pool, bias, relu, ceiling, arithmetic,
                prepared_kernel)
  bool operator==(const FusedConvAttributes&) const = default;
};

/// Runs a `Convolution`, with the operands and results that it lists.
extern const ir::OpWith<FusedConvAttributes> fused_conv_op;
/// Transforms a kernel for the forward convolution with these attributes, whose method is spectral.
extern const ir::OpWith<FusedConvAttributes> transform_kernel_op;

Convolution convolution_of(const FusedConvAttributes& attributes);

}  // namespace octavo::cpu::conv
