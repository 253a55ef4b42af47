#pragma once

#include "ir/autodiff.h"
#include "tensor/trace.h"

namespace octavo {

/// As `gradients`. Each group is one source, which may have had several values.
Tensors group_gradients(Trace& trace, const Tensor& loss, const std::vector<ir::Values>& groups,
                        const ir::NodeFilter& is_taped = {});

}  // namespace octavo
