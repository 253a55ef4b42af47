#pragma once

// Random numbers are a function of the seed, the step, the place in the program that draws them and the
// element's position in the global batch. The engine and the number of replicas make no difference.

#include <cstdint>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

/// Seeds initializers, shuffling, dropout and the functions below. Without it, each run picks a seed.
void set_random_seed(std::uint64_t seed);

struct RandomOptions {
  /// Whether the first axis is the batch, so that each replica draws its own part of one global array.
  /// Otherwise all replicas draw the same numbers.
  bool per_replica = true;
};

/// In [0, 1).
Tensor random_uniform(const Shape& shape, const RandomOptions& options = {});
Tensor random_normal(const Shape& shape, const RandomOptions& options = {});

/// Zeroes each element with probability `rate` and scales up the rest. The mask has `noise_shape`, if
/// given, in which `none` stands for the size of `x`.
Tensor dropout(const Tensor& x, double rate, const Shape& noise_shape = {});

}  // namespace octavo
#pragma GCC visibility pop
