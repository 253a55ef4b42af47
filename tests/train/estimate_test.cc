#include <gmock/gmock.h>

#include <sstream>

#include "keras/json.h"
#include "octavo/octavo.h"
#include "support/files.h"
#include "support/tensors.h"
#include "train/out_of_memory.h"

namespace octavo::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Model two_layers(std::int64_t features = 100) {
  const Sequential model{Input({features}), Dense(50, {.name = "hidden"}), Dense(10, {.name = "head"})};
  model.compile({.optimizer = "adam", .loss = SparseCategoricalCrossentropy({.from_logits = true})});
  return model;
}

TEST(Estimate, CountsProductsAndMemoryOnBothEngines) {
  for (const char* device : {"cpu", "xla-cpu"}) {
    const auto scope = Strategy::connect(device, {.replicas = 2}).scope();
    const StepEstimate step = estimate_step(two_layers(), {.batch_size = 16});
    // The first layer needs no gradient for its input.
    EXPECT_EQ(step.flops, 2 * 16 * (2 * 100 * 50 + 3 * 50 * 10));
    EXPECT_GT(step.peak_bytes.value(), 3 * 4 * two_layers().count_params());
    EXPECT_EQ(step.bytes_accessed.has_value(), std::string(device) == "xla-cpu");
    EXPECT_TRUE(step.fits);
  }
}

TEST(Estimate, TheAutomaticBatchIsTheLargestThatFits) {
  const auto scope = Strategy::connect("cpu", {.replicas = 2}).scope();
  EXPECT_EQ(largest_batch_size(two_layers()), 256);

  // Each row takes a fiftieth of a device. Nothing is allocated, since the weights are never needed.
  const Sequential wide{Input({estimate_step(two_layers()).device_bytes / 50 / 4}), Dense(1)};
  wide.compile({.optimizer = "sgd", .loss = "mse"});
  const std::int64_t largest = largest_batch_size(wide);
  EXPECT_EQ(largest % 16, 0);
  EXPECT_TRUE(estimate_step(wide, {.batch_size = largest}).fits);
  const StepEstimate larger = estimate_step(wide, {.batch_size = largest + 16});
  EXPECT_FALSE(larger.fits);
  EXPECT_THAT(larger.advice, HasSubstr("try a batch size of"));
}

TEST(Estimate, TheBatchSizeThatItSuggestsFits) {
  const Model model = two_layers(100'000);
  const std::string advice = estimate_step(model, {.batch_size = 1'000'000'000}).advice;
  const std::string before = "try a batch size of ";
  ASSERT_THAT(advice, HasSubstr(before));
  const std::int64_t suggested = std::stoll(advice.substr(advice.find(before) + before.size()));
  EXPECT_TRUE(estimate_step(model, {.batch_size = suggested}).fits);
  EXPECT_FALSE(estimate_step(model, {.batch_size = 4 * suggested}).fits);
}

TEST(Estimate, OpsCarryLayerNamesAndMixedProductsAreBfloat16) {
  const Model model = two_layers();
  EXPECT_THAT(step_as_stablehlo(model), AllOf(HasSubstr("hidden/matmul"), Not(HasSubstr("bf16"))));
  model.set_dtype_policy("mixed_bfloat16");
  std::istringstream module(step_as_stablehlo(model));
  int products = 0;
  for (std::string line; std::getline(module, line);) {
    if (line.find("dot_general") == std::string::npos) continue;
    ++products;
    EXPECT_THAT(line, AllOf(HasSubstr("xbf16>"), Not(HasSubstr("xf32>"))));
  }
  EXPECT_EQ(products, 5);
}

TEST(OutOfMemory, NamesABatchSizeToTry) {
  const auto scope = Strategy::connect("cpu", {.replicas = 8}).scope();
  const ir::Types part{{float32, {100, 100}}, {int32, {100}}};
  EXPECT_THAT([&] { with_batch_size_advice(two_layers(), true, part, [] { zeros({1LL << 50}); }); },
              ::testing::ThrowsMessage<OutOfMemory>(HasSubstr("try a batch size of 384 instead of 800")));
}

TEST(Profiler, NamesLayersAndWritesATrace) {
  const Model model = two_layers();
  const Profiler profiler;
  model.fit(normal_tensor({64, 100}, 1), index_tensor({64}, 10, 2), {.verbose = false});
  EXPECT_THAT(profiler.summary(), AllOf(HasSubstr("\nhidden "), HasSubstr("\noptimizer "),
                                        HasSubstr("matmul"), HasSubstr("serial ms")));

  const ScratchFolder folder;
  profiler.save_trace(folder / "trace.json");
  const Config trace = parse_json(contents(folder / "trace.json"));
  double end = 0;
  for (const Config& event : trace["traceEvents"].as_list()) {
    EXPECT_GE(event["ts"].as_double(), end - 0.01);
    end = event["ts"].as_double() + event["dur"].as_double();
  }
  EXPECT_GT(end, 0);
}

}  // namespace
}  // namespace octavo::testing
