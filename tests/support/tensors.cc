#include "support/tensors.h"

#include <cmath>
#include <random>

#include "octavo/error.h"
#include "octavo/ops.h"

namespace octavo::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Tensor floats(std::vector<float> values, const Shape& shape) {
  const Shape flat{std::ssize(values)};
  return {std::move(values), shape.empty() ? flat : shape};
}

double variance(const Tensor& x) { return mean(square(x - mean(x))).item(); }

Tensor normal_tensor(const Shape& shape, unsigned seed, float deviation) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> distribution(0, deviation);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = distribution(generator);
  return {std::move(values), shape};
}

Tensor index_tensor(const Shape& shape, int limit, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<std::int32_t> values(element_count(shape));
  for (std::int32_t& value : values) value = static_cast<std::int32_t>(generator() % limit);
  return {std::move(values), shape};
}

AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance) {
  bool same = actual.dtype() == expected.dtype() && actual.shape() == expected.shape();
  double error = 0, norm = 0;
  if (same && !is_floating(actual.dtype())) {
    same = actual.to_vector<std::int32_t>() == expected.to_vector<std::int32_t>();
  } else if (same) {
    const std::vector<float> a = actual.to_vector(), e = expected.to_vector();
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (std::isfinite(e[i])) norm += double{e[i]} * e[i];
      if (a[i] != e[i] && !(std::isnan(a[i]) && std::isnan(e[i]))) error += std::pow(double{a[i]} - e[i], 2);
    }
    same = std::sqrt(error) <= tolerance * (std::sqrt(norm) + 1e-2 * std::sqrt(a.size()));
  }
  if (same) return AssertionSuccess();
  return AssertionFailure() << "off by " << std::sqrt(error) << " in a norm of " << std::sqrt(norm)
                            << "\n  actual:   " << actual << "\n  expected: " << expected;
}

AssertionResult close(const Tensors& actual, const Tensors& expected, double tolerance) {
  if (actual.size() != expected.size())
    return AssertionFailure() << actual.size() << " tensors, not " << expected.size();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (AssertionResult result = close(actual[i], expected[i], tolerance); !result)
      return result << "\n  in tensor " << i;
  }
  return AssertionSuccess();
}

AssertionResult refuses(const std::function<void()>& action, const std::string& words) {
  try {
    action();
  } catch (const InvalidInput& error) {
    if (std::string(error.what()).find(words) != std::string::npos) return AssertionSuccess();
    return AssertionFailure() << "the message was: " << error.what();
  }
  return AssertionFailure() << "nothing was refused";
}

}  // namespace octavo::testing
