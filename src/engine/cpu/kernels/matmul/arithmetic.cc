#include "engine/cpu/kernels/matmul/arithmetic.h"

#include <string_view>

#include "engine/cpu/kernels/matmul/product.h"

namespace octavo::cpu {
namespace {

std::string_view note_for(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::fast) return "";
  return arithmetic == Arithmetic::direct ? " (direct)" : " (bfloat16)";
}

}  // namespace

// Intel's cores take longer over one dot product of pairs than over the two multiply-adds that it replaces.
bool has_bfloat16_products() {
#if defined(__x86_64__)
  return tile_shape().lanes == 16 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

std::string with_arithmetic(const std::string& scope, Arithmetic arithmetic) {
  return scope + std::string(note_for(arithmetic));
}

Arithmetic arithmetic_of(const ir::Node& node) {
  for (const Arithmetic arithmetic : {Arithmetic::direct, Arithmetic::bfloat16}) {
    if (node.scope.ends_with(note_for(arithmetic))) return arithmetic;
  }
  return Arithmetic::fast;
}

}  // namespace octavo::cpu
