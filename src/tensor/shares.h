#pragma once

// A step's loss is the sum of the replicas' shares. A mean over the batch is whole on every replica, so it
// must be divided before it joins them.

#include "octavo/tensor.h"

namespace octavo {

/// This replica's share of a value that is the same on all.
Tensor even_share(const Tensor& whole);

/// Takes a sum of scaled terms, and shares out those that are statistics of the global batch. The others are
/// shares already.
Tensor as_share(const Tensor& loss);

}  // namespace octavo
