#pragma once

// The op that `fuse_crossentropies` brings into a graph. It exists in this engine only.
//
// Its operands are a matrix, an int32 label for each of its rows and, if it `pulls_back`, a cotangent for
// each. The matrix holds the logits or, if the op `projects`, the features. Then a kernel follows, and
// perhaps a bias.
//
// Its results are the labels' log-probabilities, each row's argmax, and the cotangents of the matrix, the
// kernel and the bias. Those that are not asked for are empty. A label out of range gives 0, and no gradient.

#include "ir/ops.h"

namespace octavo::cpu {

struct CrossentropyAttributes {
  bool projects = false, transposes_kernel = false, has_bias = false;
  bool finds_best = false, for_matrix = false, for_kernel = false, for_bias = false;
  OCTAVO_FIELDS(projects, transposes_kernel, has_bias, finds_best, for_matrix, for_kernel, for_bias)

  bool pulls_back() const { return for_matrix || for_kernel || for_bias; }
  std::size_t kernel_operand() const { return pulls_back() ? 3 : 2; }
};
extern const ir::OpWith<CrossentropyAttributes> crossentropy_op;

namespace crossentropy {
enum Result { log_probabilities, best_classes, matrix_cotangent, kernel_cotangent, bias_cotangent };
}

}  // namespace octavo::cpu
