// The table of ops holds the engines to each other. These hold the public functions to NumPy's answers.

#include "octavo/ops.h"

#include <complex>
#include <numbers>

#include "octavo/function.h"
#include "support/tensors.h"
#include "tensor/ops/along_axis.h"

namespace octavo::testing {
namespace {

Tensor ints(const std::vector<float>& values, const Shape& shape = {}) {
  return cast(floats(values, shape), int32);
}
Tensor counting(const Shape& shape) { return cast(reshape(arange(element_count(shape)), shape), float32); }

TEST(Ops, PromoteAsKerasDoes) {
  EXPECT_EQ((ones({2}, bfloat16) * 2.5).dtype(), bfloat16);
  EXPECT_EQ((ones({2}, bfloat16) * ones({2})).dtype(), float32);
  EXPECT_EQ((ones({2}, float16) * 2.5).dtype(), float16);
  EXPECT_EQ((ints({1, 2}) * ones({2}, float16)).dtype(), float16);
  EXPECT_EQ((ones({2}, float16) * ones({2})).dtype(), float32);
  EXPECT_EQ((ones({2}, bfloat16) * ones({2}, float16)).dtype(), float32);
  EXPECT_TRUE(close(ints({1, 2}) * 2, ints({2, 4})));
  EXPECT_TRUE(close(ints({1, 2}) * 0.5, floats({0.5, 1})));
  EXPECT_TRUE(close(ints({1, 2}) / 4, floats({0.25, 0.5})));
  EXPECT_TRUE(close(sum(ints({0, 5, 7}) > 1), cast(2, int32)));
}

TEST(Ops, ConstantsConvertAsOtherValuesDo) {
  const auto constants = function([](const Tensor&) -> Tensors {
    return {cast(cast(full({1}, 2, int32), boolean), float32), cast(full({1}, 2.5, int32), float32),
            cast(cast(full({1}, 300, int32), uint8), float32)};
  });
  EXPECT_TRUE(close(constants(0), {floats({1}), floats({2}), floats({44})}));
}

TEST(Ops, RunningSumsGoOnGrowing) {
  const Tensor terms = concatenate({floats({0x1p24}), ones({1000})});
  EXPECT_EQ(cumsum(terms, 0).to_vector().back(), 0x1p24 + 1000);
}

TEST(Ops, FftFollowsItsDefinitionAtEveryLength) {
  for (int length = 1; length <= 50; ++length) {
    const Tensors z{normal_tensor({length}, 1), normal_tensor({length}, 2)};
    const std::vector<float> real = z[0].to_vector(), imaginary = z[1].to_vector();
    std::vector<float> expected;
    for (int k = 0; k < length; ++k) {
      std::complex<double> bin;
      for (int j = 0; j < length; ++j)
        bin += std::complex<double>(real[j], imaginary[j]) *
               std::polar(1.0, -2 * std::numbers::pi * j * k / length);
      expected.insert(expected.end(), {static_cast<float>(bin.real()), static_cast<float>(bin.imag())});
    }
    EXPECT_TRUE(close(stack(fft(z, 0), 1), floats(expected, {length, 2}), 1e-6)) << length;
  }
}

TEST(Ops, ALongFftIsUndoneByItsInverse) {
  const Tensors z{normal_tensor({65537, 2}, 1), normal_tensor({65537, 2}, 2)};
  EXPECT_TRUE(close(inverse_fft(fft(z, 0), 0), z, 2e-6));
}

TEST(Ops, DivisionRoundsDown) {
  for (const DType dtype : {int32, float32}) {
    const Tensor a = cast(floats({7, -7, 7, -7, 6}), dtype), b = cast(floats({2, 2, -2, -2, -3}), dtype);
    EXPECT_TRUE(close(floor_divide(a, b), cast(floats({3, -4, -4, 3, -2}), dtype)));
    EXPECT_TRUE(close(mod(a, b), cast(floats({1, 1, -1, -1, 0}), dtype)));
  }
  EXPECT_TRUE(close(mod(ints({7, -7}), 3), ints({1, 2})));
  EXPECT_TRUE(close(divide_no_nan(floats({1, 1}), floats({0, 4})), floats({0, 0.25})));
}

TEST(Ops, MoveElements) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(close(transpose(x), floats({0, 3, 1, 4, 2, 5}, {3, 2})));
  EXPECT_TRUE(close(flip(x, -1), floats({2, 1, 0, 5, 4, 3}, {2, 3})));
  EXPECT_TRUE(close(slice(x, 1, -3, 3, 2), floats({0, 2, 3, 5}, {2, 2})));
  EXPECT_TRUE(close(pad(x, {0, 1}, {0, 0}), floats({0, 0, 1, 2, 0, 3, 4, 5}, {2, 4})));
  EXPECT_TRUE(close(stack(split(x, 2), -1), floats({0, 3, 1, 4, 2, 5}, {1, 3, 2})));
  EXPECT_TRUE(close(take(x, ints({2, 0}, {2, 1}), 1), floats({2, 0, 5, 3}, {2, 2, 1})));
  EXPECT_TRUE(close(one_hot(ints({1, 3}), 3), floats({0, 1, 0, 0, 0, 0}, {2, 3})));
  EXPECT_TRUE(close(where(x < floats({1, 5, 0}), x, -1), floats({0, 1, -1, -1, 4, -1}, {2, 3})));
}

TEST(Ops, Reduce) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(close(sum(x, {0}, true), floats({3, 5, 7}, {1, 3})));
  EXPECT_TRUE(close(mean(x, {-1}), floats({1, 4})));
  EXPECT_EQ((max(x) - min(x + 1)).item(), 4);
  EXPECT_TRUE(close(argmax(floats({1, 7, 7, 9, 0, 2}, {2, 3})), ints({1, 0})));
  EXPECT_TRUE(close(softmax(log(floats({1, 3}))), floats({0.25, 0.75})));
  EXPECT_TRUE(close(exp(log_softmax(log(floats({1, 3})))), floats({0.25, 0.75})));
}

TEST(Ops, MatmulBroadcastsAndTakesVectors) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(close(matmul(x, floats({1, 0, 2})), floats({4, 13})));
  EXPECT_TRUE(close(matmul(floats({1, 2}), x), floats({6, 9, 12})));
  EXPECT_EQ(matmul(floats({1, 2}), floats({3, 4})).item(), 11);
  EXPECT_TRUE(
      close(matmul(counting({2, 1, 1, 2}), counting({2, 2, 1})), floats({1, 3, 3, 13}, {2, 2, 1, 1})));
}

TEST(Ops, SamePaddingPutsTheOddUnitLast) {
  const Tensor x = counting({1, 4, 1}) + 1;
  EXPECT_TRUE(
      close(conv(x, floats({1, 10}, {2, 1, 1}), {.padding = "same"}), floats({21, 32, 43, 4}, {1, 4, 1})));
  EXPECT_TRUE(close(max_pool(-x, 3, {.strides = 2, .padding = "same"}), floats({-1, -3}, {1, 2, 1})));
}

TEST(Ops, RefuseShapesThatDoNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses([&] { x + floats({1, 2}); }, "(2, 3) and (2,) do not broadcast"));
  EXPECT_TRUE(refuses([&] { matmul(x, x); }, "cannot be multiplied"));
  EXPECT_TRUE(refuses([&] { reshape(x, {4, -1}); }, "does not divide"));
  EXPECT_TRUE(refuses([&] { sum(x, {2}); }, "axis 2 is out of range"));
  EXPECT_TRUE(refuses([&] { slice(x, 1, 0, 4); }, "0:4"));
  EXPECT_TRUE(refuses([&] { broadcast_to(x, {3}); }, "broadcasts to (3,)"));
  EXPECT_TRUE(refuses([&] { concatenate({x, transpose(x)}); }, "differ only along the axis"));
}

}  // namespace
}  // namespace octavo::testing
