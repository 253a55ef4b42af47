#include "engine/cpu/kernel.h"
#include "engine/cpu/kernels/conv/average_pool.h"
#include "engine/cpu/kernels/conv/method.h"
#include "engine/cpu/kernels/conv/onednn.h"
#include "engine/cpu/kernels/conv/ops.h"
#include "engine/cpu/kernels/conv/pixels.h"
#include "engine/cpu/kernels/conv/spectral.h"
#include "engine/cpu/parallel.h"

namespace octavo::cpu {
namespace {

using namespace conv;

/// Calls `task(call, offset of an image, offset of its pooled values, offset of its choices)` in parallel.
template <class Task>
Kernel image_by_image(const Geometry& g, const Task& task) {
  return {.run = [g, task, threads = thread_count()](const Call& call) {
    const std::int64_t image = g.input_pixels() * g.channels, pooled = g.output_pixels() * g.channels;
    const std::int64_t choices = pooled * static_cast<std::int64_t>(size_of(ir::choice_type(g.taps())));
    parallel_ranges(threads, g.batch, (1 << 15) / (image + 1), [&](std::int64_t i, std::int64_t end) {
      for (; i < end; ++i) task(call, i * image, i * pooled, i * choices);
    });
  }};
}

Kernel make_pool(const ir::Node& node) {
  const Geometry g = pool_geometry(node.inputs[0].shape(), node.attributes.get<ir::PoolAttributes>());
  return image_by_image(g,
                        [g](const Call& call, std::int64_t image, std::int64_t pooled, std::int64_t choices) {
                          pool_image(g, call.in(0) + image, call.out() + pooled,
                                     call.outputs.size() > 1 ? call.outputs[1] + choices : nullptr);
                        });
}

Kernel make_unpool(const ir::Node& node) {
  const Geometry g = pool_geometry(node.result().shape(), node.as(ir::unpool_op)->pool);
  return image_by_image(g,
                        [g](const Call& call, std::int64_t image, std::int64_t pooled, std::int64_t choices) {
                          unpool_image(g, call.in(0) + pooled, call.inputs[1] + choices, call.out() + image);
                        });
}

Kernel make_fused_conv(const ir::Node& node) {
  const Convolution convolution = convolution_of(*node.as(fused_conv_op));
  return make_convolution(convolution, choose_method(convolution).value());
}

Kernel make_kernel_transform(const ir::Node& node) {
  const Convolution convolution = convolution_of(*node.as(transform_kernel_op));
  return kernel_transform(convolution.geometry, choose_method(convolution).value().schemes);
}

template <Kernel (*make)(const Geometry&)>
Kernel make_with_onednn(const ir::Node& node) {
  const ir::ForwardConv conv = *forward_conv_of(node);
  return make(conv_geometry(conv.image, conv.kernel, conv.attributes));
}

}  // namespace

// `fuse_convs` leaves no max_pool_gradient.
std::vector<KernelRecord> conv_kernels() {
  return {{&ir::conv_op, make_with_onednn<onednn_conv>, is_float32},
          {&ir::conv_input_gradient_op, make_with_onednn<onednn_input_gradient>, is_float32},
          {&ir::conv_kernel_gradient_op, make_with_onednn<onednn_kernel_gradient>, is_float32},
          {&fused_conv_op, make_fused_conv, is_float32},
          {&transform_kernel_op, make_kernel_transform},
          {&ir::max_pool_op, make_pool, is_float32},
          {&ir::max_pool_with_argmax_op, make_pool, is_float32},
          {&ir::unpool_op, make_unpool, is_float32},
          {&ir::average_pool_op, make_average_pool, is_float32},
          {&ir::average_pool_gradient_op, make_average_pool_gradient, is_float32}};
}

}  // namespace octavo::cpu
