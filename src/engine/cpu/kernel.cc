#include "engine/cpu/kernel.h"

#include <algorithm>

namespace octavo::cpu {

bool is_float32(const ir::Node& node) { return node.inputs[0].dtype() == float32; }

const KernelRecord* find_kernel(const ir::Node& node) {
  static const std::vector<KernelRecord> records =
      joined(movement_kernels(), cumulative_kernels(), moments_kernels(), blockwise_kernels(), fft_kernels(),
             sort_kernels(), collective_kernels(), process_kernels(), matmul_kernels(), conv_kernels(),
             recurrent_kernels(), attention_kernels(), layer_norm_kernels(), crossentropy_kernels());
  const auto found = std::ranges::find_if(records, [&](const KernelRecord& record) {
    return record.op == node.op && (record.accepts == nullptr || record.accepts(node));
  });
  return found == records.end() ? nullptr : &*found;
}

}  // namespace octavo::cpu
