// The discrete Fourier transform. A complex tensor is a pair of real ones.

#include "ir/ops.h"

namespace octavo::ir {
namespace {

Types fft_type(const Types& x, const NoAttributes&) {
  expect(x[0].dtype == float32 && x[0] == x[1], "two float32 parts of one shape");
  expect(x[0].rank() > 0 && x[0].size() > 0, "at least one axis, and elements");
  return x;
}

/// The transform's adjoint is its unscaled inverse.
Values fft_gradient(const Backward& b, const NoAttributes&) {
  const Values exchanged = b.node.graph->add(fft_op, {b.cotangent(1), b.cotangent(0)});
  return {exchanged[1], exchanged[0]};
}

}  // namespace

constinit const PlainOp fft_op({.name = "fft", .operands = 2, .infer = fft_type, .gradient = fft_gradient});

}  // namespace octavo::ir
