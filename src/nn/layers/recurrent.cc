#include "octavo/layers/recurrent.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

/// An LSTM's bias with ones for the forget gate, so that it starts out remembering.
struct UnitForgetBias : InitializerDefinition {
  explicit UnitForgetBias(Initializer given) : others(std::move(given)) {}
  std::string class_name() const override { return "UnitForgetBias"; }
  Tensor make(const Shape& shape, std::uint64_t seed) const override {
    const std::int64_t units = shape[0] / 4;
    return concatenate({others.definition().make({units}, seed), ones({units}),
                        others.definition().make({2 * units}, seed + 1)});
  }
  Initializer others;
};

/// What the gated layers share. `Options` has the members of GRUOptions, apart from `reset_after`.
template <class Options>
struct GatedDefinition : LayerDefinition, Options {
  explicit GatedDefinition(std::int64_t count = 0, const Options& options = {})
      : Options(options), units(count) {}

  void describe(Fields& field) override {
    field("units", units);
    field.only("activation", "tanh");
    field.only("recurrent_activation", "sigmoid");
    field("use_bias", this->use_bias);
    field("kernel_initializer", this->kernel_initializer);
    field("recurrent_initializer", this->recurrent_initializer);
    field("bias_initializer", this->bias_initializer);
    field.only("dropout", 0.0);
    field.only("recurrent_dropout", 0.0);
    field("return_sequences", this->return_sequences);
    field("return_state", this->return_state);
    field("go_backwards", this->go_backwards);
    for (const char* key : {"unroll", "seed", "zero_output_for_mask", "use_cudnn"}) field.ignore(key);
  }

  /// `bias_rows` are the axes of the bias before its last.
  void add_weights(const Shape& input, std::int64_t gates, const Shape& bias_rows,
                   const Initializer& initial_bias) {
    require_rank(input, 3, "(batch, time, features)");
    require_positive("units", units);
    const std::int64_t width = element_count({gates, units});
    const WeightOptions in_cell{.group = "cell"};
    kernel = add_weight("kernel", {input.back(), width}, this->kernel_initializer, in_cell);
    recurrent_kernel = add_weight("recurrent_kernel", {units, width}, this->recurrent_initializer, in_cell);
    bias_shape = ir::joined(bias_rows, Shape{width});
    if (this->use_bias) bias = add_weight("bias", bias_shape, initial_bias, in_cell);
  }

  /// Gives the last states and then, for `return_sequences`, every output. They start from `state`.
  virtual Tensors run(const Tensor& x, const Tensor& offset, const Tensor& state) = 0;

  Tensors run_op(std::string_view op, const Tensor& x, const Tensor& offset, const Tensors& states) {
    return staged([&](Trace& trace) {
      const Tensors operands =
          ir::joined(Tensors{x, computed(kernel), computed(recurrent_kernel), offset}, states);
      return trace.wrap(
          trace.graph().add(op, trace.values_of(operands), {{"sequences", this->return_sequences}}));
    });
  }

  Tensors call(const Tensors& inputs, const CallOptions&) override {
    const Tensor x = cast(this->go_backwards ? flip(inputs[0], 1) : inputs[0], compute_dtype());
    Tensors states = staged([&](Trace&) {
      const Tensor offset = this->use_bias ? computed(bias) : zeros(bias_shape, compute_dtype());
      return run(x, offset, zeros({x.dim(0), units}, compute_dtype()));
    });
    const Tensors output{this->return_sequences ? states.back() : states.front()};
    if (this->return_sequences) states.pop_back();
    return this->return_state ? ir::joined(output, states) : output;
  }

  std::int64_t units;
  Shape bias_shape;
  Variable kernel, recurrent_kernel, bias;
};

struct LSTMDefinition : GatedDefinition<LSTMOptions> {
  using GatedDefinition::GatedDefinition;
  std::string class_name() const override { return "LSTM"; }
  void describe(Fields& field) override {
    GatedDefinition::describe(field);
    field("unit_forget_bias", unit_forget_bias);
  }

  void build(const std::vector<Shape>& inputs) override {
    add_weights(inputs[0], 4, {},
                unit_forget_bias ? Initializer(UnitForgetBias(bias_initializer)) : bias_initializer);
  }

  Tensors run(const Tensor& x, const Tensor& offset, const Tensor& state) override {
    return run_op("lstm", x, offset, {state, state});
  }
};

struct GRUDefinition : GatedDefinition<GRUOptions> {
  using GatedDefinition::GatedDefinition;
  std::string class_name() const override { return "GRU"; }
  void describe(Fields& field) override {
    GatedDefinition::describe(field);
    field("reset_after", reset_after);
  }

  void build(const std::vector<Shape>& inputs) override {
    add_weights(inputs[0], 3, reset_after ? Shape{2} : Shape{}, bias_initializer);
  }

  Tensors run(const Tensor& x, const Tensor& offset, const Tensor& state) override {
    return reset_after ? run_op("gru", x, offset, {state}) : run_resetting_before(x, offset, state);
  }

  Tensors run_resetting_before(const Tensor& x, const Tensor& offset, const Tensor& state) {
    const Tensors recurrent = split(computed(recurrent_kernel), 3, 1);
    const auto step = [&](const Tensors& carries, const Tensors& slices) -> ScanResult {
      const Tensor& h = carries[0];
      const Tensors projected = split(slices[0], 3, 1);
      const Tensor update = sigmoid(projected[0] + matmul(h, recurrent[0]));
      const Tensor reset = sigmoid(projected[1] + matmul(h, recurrent[1]));
      const Tensor candidate = tanh(projected[2] + matmul(reset * h, recurrent[2]));
      const Tensor next = update * h + (1 - update) * candidate;
      return {{next}, {next}};
    };
    const Axes swap_batch_and_time{1, 0, 2};
    ScanResult result =
        scan(step, {state}, {matmul(transpose(x, swap_batch_and_time), computed(kernel)) + offset});
    if (return_sequences) result.carries.push_back(transpose(result.outputs[0], swap_batch_and_time));
    return result.carries;
  }
};

}  // namespace

Factories recurrent_layer_classes() { return factories<LSTMDefinition, GRUDefinition>(); }

LSTM::LSTM(std::int64_t units, const LSTMOptions& options)
    : Layer(LSTMDefinition(units, options), options.name) {}

GRU::GRU(std::int64_t units, const GRUOptions& options)
    : Layer(GRUDefinition(units, options), options.name) {}

}  // namespace octavo
