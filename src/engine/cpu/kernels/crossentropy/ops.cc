#include "engine/cpu/kernels/crossentropy/ops.h"

namespace octavo::cpu {
namespace {

ir::Types crossentropy_type(const ir::Types& x, const CrossentropyAttributes& attributes) {
  const auto like = [&](bool is_wanted, std::size_t operand) {
    return is_wanted ? x[operand] : ir::Type{float32, {0}};
  };
  return {{float32, x[1].shape},
          like(attributes.finds_best, 1),
          like(attributes.for_matrix, 0),
          like(attributes.for_kernel, attributes.kernel_operand()),
          like(attributes.for_bias, attributes.kernel_operand() + 1)};
}

double crossentropy_flops(const ir::Node& node, const CrossentropyAttributes& attributes) {
  if (!attributes.projects) return 0;
  const int products = 1 + (attributes.for_matrix ? 1 : 0) + (attributes.for_kernel ? 1 : 0);
  return 2.0 * products *
         static_cast<double>(node.inputs[0].dim(0) * node.inputs[attributes.kernel_operand()].type().size());
}

}  // namespace

constinit const ir::OpWith<CrossentropyAttributes> crossentropy_op(
    {.name = "crossentropy", .operands = {2, 5}, .infer = crossentropy_type, .flops = crossentropy_flops});

}  // namespace octavo::cpu
