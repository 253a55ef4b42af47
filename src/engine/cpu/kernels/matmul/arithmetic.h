#pragma once

#include <cstdint>
#include <string>

#include "ir/graph.h"

namespace octavo::cpu {

/// How a matmul or a convolution multiplies. Its operands, its sums and its result are always float32.
enum class Arithmetic : std::uint8_t {
  fast,      ///< in float32, by any method
  direct,    ///< in float32, and each result from its own terms alone: no Winograd or Fourier
  bfloat16,  ///< the operands may be rounded to bfloat16
};

/// Whether this processor multiplies bfloat16 faster than float32. If not, that arithmetic is `fast`.
bool has_bfloat16_products();

/// A node's arithmetic is noted in its scope, which every pass hands on to the nodes that replace it, and
/// which profiles show.
std::string with_arithmetic(const std::string& scope, Arithmetic arithmetic);
Arithmetic arithmetic_of(const ir::Node& node);

}  // namespace octavo::cpu
