#include "engine/cpu/kernel.h"

#include <algorithm>

#include "ir/op.h"

namespace octavo::cpu {

const KernelRecord* find_kernel(const ir::Node& node) {
  static const std::vector<KernelRecord> records =
      ir::joined(movement_kernels(), collective_kernels(), process_kernels(), product_kernels(),
                 window_kernels(), recurrent_kernels(), attention_kernels());
  const auto found = std::ranges::find(records, node.op->name, &KernelRecord::op);
  return found == records.end() ? nullptr : &*found;
}

}  // namespace octavo::cpu
