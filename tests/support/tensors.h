#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "octavo/tensor.h"

namespace octavo::testing {

/// Without a shape, a vector.
Tensor floats(std::vector<float> values, const Shape& shape = {});
/// Normal values from a generator that is independent of the library's.
Tensor normal_tensor(const Shape& shape, unsigned seed, float deviation = 1);
/// int32 values in [0, limit).
Tensor index_tensor(const Shape& shape, int limit, unsigned seed);

double variance(const Tensor& x);

/// Whether the types match and the difference's norm is at most `tolerance` of the expected value's.
::testing::AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
::testing::AssertionResult close(const Tensors& actual, const Tensors& expected, double tolerance = 1e-5);

/// Whether `action` throws InvalidInput with `words` in its message.
::testing::AssertionResult refuses(const std::function<void()>& action, const std::string& words);

}  // namespace octavo::testing
