#pragma once

// Less work around max pools, for any engine. It runs after autodiff, with composites intact.

#include "ir/ops.h"

namespace octavo::ir {

/// Gives each max-pool gradient the pool's choices in place of its input, and moves biases, monotonic
/// activations and their gradients to the small side of the pool.
Body shrink_around_pools(const Graph& graph);
/// Puts max_pool and max_pool_gradient back, for an engine that has no kernels for the two ops below.
Body without_pool_choices(const Graph& graph);

/// A max_pool whose second result is its choices: which tap of each window won.
extern const OpWith<PoolAttributes> max_pool_with_argmax_op;
/// (cotangent, choices): a max_pool's gradient.
extern const OpWith<PoolGradientAttributes> unpool_op;
inline DType choice_type(std::int64_t taps) { return taps <= 256 ? uint8 : int32; }

/// The vector that `x` repeats for every pixel, if it does.
Value per_channel_vector(Value x);

}  // namespace octavo::ir
