// Matrix multiplication.

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/ops/promotion.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

using ir::Value;

Value stacked_matmul(Value a, Value b) {
  const Shape a_stack = subvector(a.shape(), 0, a.rank() - 2),
              b_stack = subvector(b.shape(), 0, b.rank() - 2);
  if (b_stack.empty()) {
    const Value rows = ir::reshape(a, {element_count(a_stack) * a.dim(-2), a.dim(-1)});
    return ir::reshape(ir::matmul(rows, b), joined(a_stack, Shape{a.dim(-2), b.dim(-1)}));
  }
  const Shape stack =
      (ir::full(a.graph(), {float32, a_stack}, 0) + ir::full(a.graph(), {float32, b_stack}, 0)).shape();
  const auto flattened = [&](Value x) {
    const Shape matrix = subvector(x.shape(), x.rank() - 2);
    return ir::reshape(ir::broadcast_to(x, joined(stack, matrix)),
                       joined(Shape{element_count(stack)}, matrix));
  };
  const Value left = flattened(a);
  const Value product = Trace::current()->attentions.notice(ir::matmul(left, flattened(b)));
  return ir::reshape(product, joined(stack, Shape{a.dim(-2), b.dim(-1)}));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 1 && b.rank() > 0) return squeeze(matmul(expand_dims(a, 0), b), b.rank() == 1 ? -1 : -2);
  if (b.rank() == 1 && a.rank() > 0) return squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (a.rank() == 0 || b.rank() == 0 || a.dim(-1) != b.dim(-2)) {
    refuse("matmul: {} and {} cannot be multiplied", to_string(a.shape()), to_string(b.shape()));
  }
  const Tensor left = as_float(cast(a, common_dtype({a, b})));
  return lift(stacked_matmul, left, cast(b, left.dtype()));
}

}  // namespace octavo
