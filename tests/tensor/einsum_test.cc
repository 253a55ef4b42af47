#include "octavo/einsum.h"

#include "octavo/ops.h"
#include "support/tensors.h"

namespace octavo::testing {
namespace {

TEST(Einsum, MatchesBroadcastProductsAndSums) {
  const Tensor a = normal_tensor({2, 3, 4}, 1), b = normal_tensor({2, 4, 5}, 2), c = normal_tensor({5, 3}, 3);
  const Tensor product = sum(expand_dims(a, 3) * expand_dims(b, 1), {2});
  EXPECT_TRUE(close(einsum("bij,bjk->bik", {a, b}), product));
  EXPECT_TRUE(close(einsum("bji, bkj -> kbi", {transpose(a, {0, 2, 1}), transpose(b, {0, 2, 1})}),
                    transpose(product, {2, 0, 1})));
  EXPECT_TRUE(close(einsum("...ij,...jk", {a, b}), product));
  EXPECT_TRUE(close(einsum("bij,bjk,ki->b", {a, b, c}), sum(product * transpose(c), {1, 2})));
  EXPECT_TRUE(close(einsum("bij->jb", {a}), transpose(sum(a, {1}))));
  EXPECT_TRUE(close(einsum("bij,kl->il", {a, c}), expand_dims(sum(a, {0, 2}), 1) * sum(c, {0})));
  EXPECT_TRUE(close(einsum("...j,...j->...", {a, slice(a, 1, 0, 1)}), sum(a * slice(a, 1, 0, 1), {2})));
}

TEST(Einsum, RefusesWhatDoesNotFit) {
  const Tensor a = normal_tensor({2, 3}, 1);
  EXPECT_TRUE(refuses([&] { einsum("ij,jk->ik", {a, a}); }, "axis 'j' has both size 3 and size 2"));
  EXPECT_TRUE(refuses([&] { einsum("ij,jk->ik", {a}); }, "1 operand"));
  EXPECT_TRUE(refuses([&] { einsum("ii->i", {a}); }, "repeats 'i'"));
  EXPECT_TRUE(refuses([&] { einsum("ijk->i", {a}); }, "does not fit shape (2, 3)"));
  EXPECT_TRUE(refuses([&] { einsum("ij->z", {a}); }, "no operand has an axis 'z'"));
}

}  // namespace
}  // namespace octavo::testing
