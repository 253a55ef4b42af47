#include "engine/cpu/kernels/conv/ops.h"

#include "engine/cpu/kernels/conv/method.h"
#include "engine/cpu/kernels/conv/spectral.h"

namespace octavo::cpu::conv {
namespace {

ir::Types fused_conv_type(const ir::Types&, const FusedConvAttributes& fused) {
  const ir::Type image{float32, fused.image}, kernel{float32, fused.kernel};
  if (fused.for_image && fused.for_kernel) return {image, kernel};
  if (fused.for_image || fused.for_kernel) return {fused.for_image ? image : kernel};
  ir::Types output = ir::conv_op.record.infer.value({image, kernel}, fused.conv);
  if (fused.pool.empty()) return output;
  const Ints no_padding(fused.pool.size(), 0);
  return ir::max_pool_with_argmax_op.record.infer.value(output,
                                                        {fused.pool, fused.pool, no_padding, no_padding});
}

double fused_conv_flops(const ir::Node&, const FusedConvAttributes& fused) {
  const Geometry g = convolution_of(fused).geometry;
  const int passes = fused.for_image && fused.for_kernel ? 2 : 1;
  return 2.0 * passes * g.batch * g.output_pixels() * element_count(fused.kernel);
}

ir::Types transformed_kernel_type(const ir::Types&, const FusedConvAttributes& fused) {
  const Convolution c = convolution_of(fused);
  return {{float32, {transformed_kernel_floats(c.geometry, choose_method(c).value().schemes)}}};
}

}  // namespace

constinit const ir::OpWith<FusedConvAttributes> transform_kernel_op({.name = "transform_kernel",
                                                                     .operands = 1,
                                                                     .infer = transformed_kernel_type});
constinit const ir::OpWith<FusedConvAttributes> fused_conv_op(
    {.name = "fused_conv", .operands = {2, 4}, .infer = fused_conv_type, .flops = fused_conv_flops});

Convolution convolution_of(const FusedConvAttributes& attributes) {
  const Ints pool = attributes.pool.empty() ? Ints{1} : attributes.pool;
  return {.geometry = conv_geometry(attributes.image, attributes.kernel, attributes.conv),
          .for_image = attributes.for_image,
          .for_kernel = attributes.for_kernel,
          .pool_height = pool.size() > 1 ? pool[pool.size() - 2] : 1,
          .pool_width = pool.back(),
          .bias = attributes.bias,
          .relu = attributes.relu,
          .ceiling = static_cast<float>(attributes.ceiling),
          .arithmetic = static_cast<Arithmetic>(attributes.arithmetic),
          .prepared_kernel = attributes.prepared_kernel};
}

}  // namespace octavo::cpu::conv
