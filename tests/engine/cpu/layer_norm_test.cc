#include <hwy/targets.h>

#include "octavo/ops.h"
#include "support/decomposition.h"
#include "tensor/trace.h"

namespace octavo::testing {
namespace {

void check_layer_norm(const Shape& shape, bool centers) {
  const ir::LayerNormAttributes attributes{.epsilon = 1e-3, .centers = centers};
  const Tensor x = normal_tensor(shape, 1) + 3, scale = normal_tensor({shape.back()}, 2);
  expect_same_as_decomposition(ir::layer_norm_op, attributes, {x, scale, normal_tensor({shape.back()}, 3)});
  expect_same_as_decomposition(ir::layer_norm_gradient_op, attributes, {x, scale, normal_tensor(shape, 4)});
}

TEST(LayerNormKernel, MatchesItsDecompositionOnEveryInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const bool centers : {true, false}) {
      for (const Shape& shape : {Shape{5, 3}, Shape{1, 64}, Shape{3, 301, 83}})
        check_layer_norm(shape, centers);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(LayerNormKernel, PassesExactlyNothingBackThroughOneFeature) {
  const auto for_input = [](ir::Value x, ir::Value scale, ir::Value cotangent) {
    const ir::LayerNormAttributes attributes{.epsilon = 1e-3, .centers = true};
    return x.graph().add(ir::layer_norm_gradient_op, {x, scale, cotangent}, attributes)[0];
  };
  const Tensor gradient =
      lift(for_input, normal_tensor({50, 1}, 1), full({1}, 1.1), normal_tensor({50, 1}, 2));
  EXPECT_EQ(gradient.to_vector(), std::vector<float>(50, 0));
}

}  // namespace
}  // namespace octavo::testing
