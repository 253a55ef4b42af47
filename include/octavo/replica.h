#pragma once

// What a step can ask about the replicas that run it and the batch it runs on. Outside a strategy there is
// one replica and no padding, so the same step works anywhere.

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

int replica_count();
/// An int32 scalar.
Tensor replica_id();

/// The sum over all replicas.
Tensor all_reduce(const Tensor& x);
Tensors all_reduce(const Tensors& values);
/// Every replica's value, joined along the first axis.
Tensor all_gather(const Tensor& x);

/// Short batches are padded to a fixed size. This gives one boolean for each row of `batch`, true if it is
/// real.
Tensor row_mask(const Tensor& batch);
/// `batch` with zeros in its padding rows.
Tensor zero_padding_rows(const Tensor& batch);
/// How many real rows `batch` has on all replicas together, as a float32 scalar.
Tensor global_row_count(const Tensor& batch);

/// The real rows of all replicas, in order, for what compares or mixes rows. Every replica then computes the
/// same, so divide a loss from it by `replica_count`. A step that calls this compiles again for a short
/// batch.
Tensor global_batch(const Tensor& batch);

}  // namespace octavo
#pragma GCC visibility pop
