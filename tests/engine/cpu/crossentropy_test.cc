// The fused cross-entropy against a log-softmax that is written out, which no pass knows.

#include <hwy/targets.h>

#include <cmath>

#include "engine/cpu/kernels/crossentropy/ops.h"
#include "engine/cpu/passes/prepare.h"
#include "octavo/einsum.h"
#include "octavo/function.h"
#include "octavo/losses.h"
#include "octavo/ops.h"
#include "support/tensors.h"
#include "tensor/function_state.h"

namespace octavo::testing {
namespace {

enum class Fused { no, from_logits, with_product };

/// How a language model's head is written. The arguments are the features, the kernel and the bias.
struct Head {
  std::string name;
  std::function<Tensor(const Tensors&)> logits;
  Fused fused = Fused::with_product;
  bool transposes_kernel = false, multiplies_one_hot = false;
  std::int64_t trained = 3;  // how many of the arguments get a gradient
};

void check_head(const Head& head, std::int64_t steps, std::int64_t classes) {
  SCOPED_TRACE(head.name);
  constexpr std::int64_t depth = 11;
  const Tensors arguments{
      normal_tensor({3, steps, depth}, 1),
      normal_tensor(head.transposes_kernel ? Shape{classes, depth} : Shape{depth, classes}, 2),
      normal_tensor({classes}, 3),
      index_tensor({3, steps}, static_cast<int>(classes) + 9, 4) - 4,  // some are out of range
      relu(normal_tensor({3, steps}, 5))};
  const auto step = [&](bool by_hand) {
    return [&head, classes, by_hand](const Tensors& x) {
      const Tensor logits = head.logits(x),
                   shifted = logits - stop_gradient(max(stop_gradient(logits), {-1}, true));
      const Tensor logs = by_hand ? shifted - log(sum(exp(shifted), {-1}, true)) : log_softmax(logits);
      const Tensor losses = -sum(head.multiplies_one_hot ? one_hot(x[3], classes) * logs
                                                         : where(one_hot(x[3], classes, boolean), logs, 0),
                                 {-1});
      const Tensors slopes = head.trained == 0
                                 ? Tensors{}
                                 : gradients(sum(losses * x[4]) / sum(x[4]), subvector(x, 0, head.trained));
      return joined(Tensors{losses, cast(argmax(logits), float32)}, slopes);
    };
  };
  Fused fused = Fused::no;
  const ir::Body prepared =
      cpu::prepare(*detail::FunctionState(step(false), "head").trace(types_of(arguments), 1).graph);
  for (const ir::Node& node : prepared->nodes()) {
    if (const auto* attributes = node.as(cpu::crossentropy_op))
      fused = attributes->projects ? Fused::with_product : Fused::from_logits;
  }
  EXPECT_EQ(fused, head.fused);
  EXPECT_TRUE(close(detail::AnyFunction(step(false), "head").call(arguments),
                    detail::AnyFunction(step(true), "head").call(arguments), 2e-5));
}

Tensor dense_logits(const Tensors& x) { return matmul(x[0], x[1]) + x[2]; }

TEST(Crossentropy, TakesInTheProductOfLargeLogits) {
  const std::vector<Head> heads{
      {"dense", dense_logits},
      {.name = "frozen", .logits = dense_logits, .multiplies_one_hot = true, .trained = 1},
      {.name = "evaluated", .logits = dense_logits, .trained = 0},
      {.name = "tied",
       .logits =
           [](const Tensors& x) {
             return matmul(x[0], transpose(x[1], {1, 0}));
           },
       .transposes_kernel = true,
       .trained = 2},
      {.name = "einsum",
       .logits =
           [](const Tensors& x) {
             return einsum("btd,vd->btv", {x[0], x[1]}) + x[2];
           },
       .transposes_kernel = true},
      {"capped", [](const Tensors& x) { return 30 * tanh(dense_logits(x) / 30); }, Fused::from_logits}};
  for (const Head& head : heads) check_head(head, 181, 2055);
}

TEST(Crossentropy, IsRightOnEveryInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check_head({"dense", dense_logits, Fused::from_logits}, 7, 45);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Crossentropy, TakesHiddenClassesTiesAndNans) {
  constexpr std::int64_t rows = 600, classes = 2100;
  const auto run = [](const Tensor& bias) {
    return function([](const Tensors& x) {
      const Tensor logits = dense_logits(x), labels = full({rows}, 900, int32);
      return Tensors{sparse_categorical_crossentropy(labels, logits, {.from_logits = true}), argmax(logits)};
    })(Tensors{ones({rows, 2}), ones({2, classes}), bias});
  };
  const Tensor id = arange(classes), bias = where(id < 700, -HUGE_VAL, zeros({classes}));
  EXPECT_TRUE(close(run(bias)[0], full({rows}, std::log(1400))));
  EXPECT_EQ(max(run(bias)[1]).item<std::int32_t>(), 700);
  const Tensors spoiled = run(where(id > 1300, NAN, bias));
  EXPECT_TRUE(std::isnan(max(spoiled[0]).item()));
  EXPECT_EQ(max(spoiled[1]).item<std::int32_t>(), 1301);
}

}  // namespace
}  // namespace octavo::testing
