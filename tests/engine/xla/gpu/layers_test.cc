// Training steps go through the real CUDA compiler, and come out in the forms that a GPU runs fast.

#include <gmock/gmock.h>

#include <map>
#include <regex>
#include <sstream>

#include "distribute/steps.h"
#include "distribute/target.h"
#include "engine/xla/gpu/compiled.h"
#include "octavo/octavo.h"
#include "support/files.h"
#include "train/batches.h"
#include "train/trainer.h"

namespace octavo::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

void compile_for(const std::string& target, const Model& model, std::int64_t batch_size = 32) {
  model.compile({.optimizer = "sgd", .loss = "mse"});
  const StepEstimate step = estimate_step(model, {.batch_size = batch_size, .target = target});
  ASSERT_TRUE(step.fits) << step.advice;
  ASSERT_THAT(compiled_launches(), HasSubstr("Kernel"));
}

TEST(GpuLayers, ARecurrenceIsOneKernelEachWay) {
  for (const char* target : {"t4", "l4", "a100", "h100"}) {
    compile_for(target,
                Sequential{Input({200, 8}), Bidirectional(LSTM(64, {.return_sequences = true})), GRU(32)});
    const std::string launches = compiled_launches();
    EXPECT_EQ(occurrences(launches, "recurrence_forward"), 2) << target;
    EXPECT_EQ(occurrences(launches, "recurrence_backward"), 2) << target;
    EXPECT_EQ(occurrences(launches, "kWhile"), 0) << target;
  }
}

TEST(GpuLayers, StringsStayOnTheHost) {
  const TextVectorization words({.max_tokens = 100, .output_sequence_length = 20});
  compile_for("h100x2", Sequential{Input({1}, DType::string), words, Embedding(100, 8), Flatten(), Dense(1)});
  EXPECT_THAT(compiled_hlo(), HasSubstr("16,20]"));
}

TEST(GpuLayers, AStepWithScansIsOneCudaGraph) {
  compile_for("a100", Sequential{Input({100, 8}), LSTM(512, {.return_sequences = true}), SimpleRNN(16)});
  EXPECT_EQ(occurrences(compiled_launches(), "kWhile"), 4);
  EXPECT_EQ(count_host_launches(), 1);
}

TEST(GpuLayers, TheLoopOverStepsNeverAsksTheDeviceWhetherToGoOn) {
  for (const char* target : {"h100", "h100x2"}) {
    compile_for(target, Sequential{Input({20}), Dense(16, {.activation = "relu"}), Dense(4)});
    EXPECT_EQ(occurrences(compiled_hlo(), " while("), 1) << target;
    EXPECT_THAT(compiled_hlo(), HasSubstr(R"("known_trip_count":{"n":"64"})")) << target;
  }
}

TEST(GpuLayers, AttentionIn16BitsIsCudnnsFlashAttention) {
  set_dtype_policy("mixed_bfloat16");
  for (const int form : {0, 1, 2}) {
    const bool is_causal = form == 1, is_masked = form == 2;
    const Symbol ids = Input({64}, int32), x = Embedding(100, 32, {.mask_zero = is_masked})(ids);
    compile_for("a100", Model(ids, MultiHeadAttention(2, 16)({x, x}, {.use_causal_mask = is_causal})));
    const std::string call = is_masked ? "__cudnn$fmhaScaleBiasSoftmax" : "__cudnn$fmhaSoftmax";
    EXPECT_EQ(occurrences(compiled_hlo(), call + '"'), 1) << form;
    EXPECT_EQ(occurrences(compiled_hlo(), call + "Backward"), 1) << form;
    EXPECT_EQ(occurrences(compiled_hlo(), R"("mask_type":"CAUSAL")"), is_causal ? 2 : 0) << form;
  }
  set_dtype_policy("float32");
}

/// The element type of each call of cuBLAS or cuDNN, and of what XLA's own matmul kernels multiply.
std::vector<std::string> compiled_product_types() {
  const std::regex definition(R"((%\S+) = \(?(\w+)\[)"), dot(R"( dot\((%[^,]+),)");
  std::map<std::string, std::string> types;
  std::vector<std::string> products;
  std::istringstream hlo(compiled_hlo());
  for (std::string line; std::getline(hlo, line);) {
    std::smatch found;
    if (std::regex_search(line, found, dot)) products.push_back(types[found[1]]);
    if (!std::regex_search(line, found, definition)) continue;
    types[found[1]] = found[2];
    if (occurrences(line, "\"__cublas") + occurrences(line, "\"__cudnn") > 0) products.push_back(found[2]);
  }
  return products;
}

TEST(GpuLayers, MixedFloat16ComputesInFloat16AndScalesTheLoss) {
  const Sequential model{Input({16, 16, 8}), Conv2D(16, 3), BatchNormalization(),
                         DepthwiseConv2D(3), Flatten(),     Dense(64, {.activation = "relu"}),
                         Dense(32)};
  model.set_dtype_policy("mixed_float16");
  for (const char* target : {"t4", "h100x2"}) {
    compile_for(target, model, 64);
    EXPECT_THAT(compiled_product_types(), AllOf(SizeIs(Ge(8)), Each("f16"))) << target;
    EXPECT_EQ(occurrences(compiled_launches(), "depthwise_conv"), 2) << target;
    EXPECT_EQ(occurrences(compiled_launches(), "moments_of_shares"), 1) << target;
    // The loss scale grows up to this limit, and the step is skipped without a branch that stops the host.
    EXPECT_THAT(compiled_hlo(), HasSubstr("constant(1.70141173e+38)")) << target;
    EXPECT_THAT(compiled_hlo(), Not(HasSubstr(" conditional("))) << target;
  }
}

struct AttentionByHand : LayerDefinition {
  std::string class_name() const override { return "AttentionByHand"; }
  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor x = reshape(inputs[0], {inputs[0].dim(0), 64, 2, 16}), visible = causal_mask(64, 64);
    const Tensor scores = cast(einsum("bqhd,bkhd->bhqk", {x, x}) / 4, float32);
    const Tensor weights = where(visible, softmax(where(visible, scores, -1e9)), 0);
    return {reshape(einsum("bhqk,bkhd->bqhd", {cast(weights, x.dtype()), x}), inputs[0].shape())};
  }
};

TEST(GpuLayers, AttentionThatIsSpelledOutIsCudnnsFlashAttention) {
  const Model model = Sequential{Input({64}, int32), Embedding(100, 32), AttentionByHand()};
  model.set_dtype_policy("mixed_bfloat16");
  compile_for("a100", model);
  EXPECT_EQ(occurrences(compiled_hlo(), "__cudnn$fmhaSoftmax"), 2);
}

TEST(GpuLayers, MaskedAttentionInFloat16IsCudnnsFlashAttention) {
  const Symbol ids = Input({64}, int32), x = Embedding(100, 32, {.mask_zero = true})(ids);
  const Model model(ids, MultiHeadAttention(2, 16)({x, x}));
  model.set_dtype_policy("mixed_float16");
  compile_for("a100", model);
  EXPECT_EQ(occurrences(compiled_hlo(), "__cudnn$fmhaScaleBiasSoftmax"), 2);
  EXPECT_THAT(compiled_hlo(), HasSubstr(R"("element_type":"F16")"));
}

TEST(GpuLayers, EveryMetricIsSummedOverReplicasInALoopOfSteps) {
  const Model model = load_model(fixture("models/every_metric.keras"));
  const ir::Types parts = types_in_batch(model, load_data(model, fixture("models/every_metric.npz")), true);
  const Traced loop =
      trace_on_batches(Access::state(Trainer::of(model)->train_step), 2, parts, {16, Loop::full_stacks});
  EXPECT_TRUE(estimate(find_target("h100x2"), *loop.graph, compile_options(loop, Replicas(2))).fits);
}

TEST(GpuLayers, DepthwiseConvolutionsAndBatchStatisticsHaveKernels) {
  compile_for("h100",
              Sequential{Input({16, 16, 8}), BatchNormalization(), DepthwiseConv2D(3, {.strides = 2})});
  EXPECT_EQ(occurrences(compiled_launches(), "depthwise_conv"), 2);
  EXPECT_EQ(occurrences(compiled_launches(), "depthwise_kernel_gradient"), 1);
  EXPECT_EQ(occurrences(compiled_launches(), "moments_of_shares"), 1);
  EXPECT_THAT(compiled_hlo(), Not(HasSubstr("__cudnn$conv")));
}

TEST(GpuLayers, AGroupedKernelsGradientReachesCudnnsRoutine) {
  for (const Layer& layer :
       std::vector<Layer>{Conv2D(16, 3, {.groups = 4}), DepthwiseConv2D(3, {.depth_multiplier = 2})}) {
    compile_for("h100", Sequential{Input({16, 16, 8}), layer});
    EXPECT_EQ(occurrences(compiled_hlo(), "__cudnn$convBackwardFilter"), 1);
  }
}

TEST(GpuLayers, PoolsNeitherConvolveNorScatter) {
  compile_for("h100",
              Sequential{Input({8, 8, 8, 2}), Dense(4), AveragePooling3D(), Dense(4), MaxPooling3D()});
  EXPECT_THAT(compiled_hlo(), Not(HasSubstr("__cudnn$conv")));
  EXPECT_THAT(compiled_hlo(), Not(HasSubstr(" scatter(")));
}

TEST(GpuLayers, AStepThatIsTooLargeGetsAdvice) {
  const Sequential model{Input({1 << 16, 1}), Dense(512, {.activation = "tanh"}),
                         Dense(512, {.activation = "tanh"})};
  model.compile({.optimizer = "sgd", .loss = "mse"});
  const StepEstimate step = estimate_step(model, {.batch_size = 64, .target = "t4"});
  EXPECT_FALSE(step.fits);
  const std::string before = "try a batch size of ";
  ASSERT_THAT(step.advice, HasSubstr(before));
  const std::int64_t suggested = std::stoll(step.advice.substr(step.advice.find(before) + before.size()));
  EXPECT_TRUE(estimate_step(model, {.batch_size = suggested, .target = "t4"}).fits);
}

class GpuAnsweredModel : public ::testing::TestWithParam<std::string> {};

TEST_P(GpuAnsweredModel, CompilesForTwoGpus) {
  const Model model = load_model(fixture(GetParam() + ".keras"));
  const Data data = load_data(model, fixture(GetParam() + ".npz"));
  const StepEstimate step = estimate_step(model, {.batch_size = 16, .target = "h100x2", .like = data});
  EXPECT_TRUE(step.fits);
  EXPECT_EQ(step.replicas, 2);
}

INSTANTIATE_TEST_SUITE_P(
    , GpuAnsweredModel,
    ::testing::ValuesIn(joined(answered_models(), std::vector<std::string>{"traced_1", "traced_2"})),
    [](const auto& name) { return std::filesystem::path(name.param).filename().string(); });

}  // namespace
}  // namespace octavo::testing
