#pragma once

#include "ir/ops.h"
#include "support/tensors.h"
#include "tensor/trace.h"

namespace octavo::testing {

/// Holds the current device's kernel for a composite to the composite's decomposition.
template <class A>
void expect_same_as_decomposition(const ir::OpWith<A>& op, const A& attributes, const Tensors& operands) {
  const auto run = [&](bool decomposes) {
    return staged([&](Trace& trace) {
      const ir::Values x = trace.values_of(operands);
      return trace.wrap(decomposes ? op.record.decompose(x, attributes)
                                   : trace.graph().add(op, x, attributes));
    });
  };
  EXPECT_TRUE(close(run(false), run(true), 2e-5)) << op.name << " of " << to_string(operands[0].shape());
}

}  // namespace octavo::testing
