// The attention kernel against the same formula in plain operations.

#include "octavo/attention.h"

#include <hwy/targets.h>

#include <cmath>

#include "base/vectors.h"
#include "octavo/einsum.h"
#include "octavo/function.h"
#include "octavo/ops.h"
#include "support/decomposition.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

void check_attention(const Shape& query, std::int64_t keys, std::int64_t value_width,
                     const Shape& mask_shape = {}) {
  SCOPED_TRACE(to_string(query) + " with mask " + to_string(mask_shape));
  const Tensor mask = mask_shape.empty() ? Tensor() : normal_tensor(mask_shape, 5) > 0;
  const Tensors operands{normal_tensor(query, 1), normal_tensor({query[0], keys, query[2], query[3]}, 2),
                         normal_tensor({query[0], keys, query[2], value_width}, 3)};
  const Tensor cotangent = normal_tensor({query[0], query[1], query[2], value_width}, 4);
  const auto passes = [&](bool fused) {
    return function([&](const Tensors& x) {
      const Tensor scores =
          einsum("bqhd,bkhd->bhqk", {x[0], x[1]}) / std::sqrt(static_cast<double>(query[3]));
      const Tensor weights = softmax(mask.defined() ? where(mask, scores, -1e30) : scores);
      const Tensor y = fused ? dot_product_attention(x[0], x[1], x[2], {.mask = mask})
                             : einsum("bhqk,bkhd->bqhd", {weights, x[2]});
      return joined(Tensors{y}, gradients(y * cotangent, x));
    })(operands);
  };
  EXPECT_TRUE(close(passes(true), passes(false), 2e-5));
}

TEST(AttentionKernel, MatchesPlainOperations) {
  check_attention({1, 1, 1, 1}, 2, 1);
  check_attention({3, 70, 4, 32}, 45, 20);
  check_attention({2, 33, 3, 7}, 100, 48, {2, 3, 33, 100});
  check_attention({2, 19, 2, 16}, 3, 5, {19, 3});
  check_attention({4, 5, 2, 3}, 9, 3, {4, 1, 1, 9});
}

/// Under a causal window, with a bias and dropout. Some queries may see no key.
void check_skipping(std::int64_t queries, std::int64_t keys, ir::AttentionAttributes attributes) {
  attributes.dropped_below = 1 << 22;
  attributes.kept_scale = 1.5;
  const Tensor distance = reshape(arange(queries), {1, 1, 1, queries}) - expand_dims(arange(keys), 1);
  const Tensors operands{
      normal_tensor({2, queries, 3, 9}, 1),    normal_tensor({2, keys, 3, 9}, 2),
      normal_tensor({2, keys, 3, 5}, 3),       logical_and(distance >= 0, distance < 20),
      normal_tensor({1, 3, queries, keys}, 4), Tensor(std::vector<std::uint32_t>{5, 6, 0xfffffff0}, {3})};
  expect_same_as_decomposition(ir::attention_op, attributes, operands);
  attributes.differentiates_bias = true;
  expect_same_as_decomposition(ir::attention_gradient_op, attributes,
                               joined(operands, Tensors{normal_tensor({2, queries, 3, 5}, 5)}));
}

TEST(AttentionKernel, SkipsOnlyKeysThatWeighNothing) {
  for (const bool zeroes_masked : {false, true}) {
    check_skipping(101, 70, {.scale = 0.3, .zeroes_masked = zeroes_masked});
    check_skipping(67, 75, {.scale = 0.3, .masked_score = -2, .zeroes_masked = zeroes_masked});
  }
}

TEST(AttentionKernel, IsRightOnEveryInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check_attention({2, 37, 2, 9}, 11, 18, {2, 1, 37, 11});
    check_skipping(41, 39, {.scale = 0.3});
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace octavo::testing
