#include "nn/layers/recurrent/recurrent_layer.h"
#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layer_internals.h"
#include "nn/layers/common.h"
#include "nn/layers/recurrent/built_in_cell.h"
#include "nn/layers/wrapped.h"
#include "octavo/replica.h"
#include "tensor/trace.h"

namespace octavo {
namespace recurrent {
namespace {

/// As (batch, time). Where a mask has further axes, a step counts if any of it does.
Tensor step_mask(const Tensor& x) {
  const Tensor mask = mask_of(x);
  if (!mask.defined()) return {};
  if (mask.rank() < 2 || mask.dim(0) != x.dim(0) || mask.dim(1) != x.dim(1))
    refuse("the mask must be (batch, time), as the input is, but has shape {}", to_string(mask.shape()));
  return mask.rank() == 2 ? mask : max(cast(reshape(mask, {x.dim(0), x.dim(1), -1}), int32), {2}) > 0;
}

template <CellKind Kind, class Options>
struct BuiltInDefinition : RecurrentLayer {
  explicit BuiltInDefinition(std::int64_t units = 0, const Options& options = {})
      : RecurrentLayer(options), cell(Kind, units, options) {}
  std::string class_name() const override { return layer_class_name(Kind); }
  void describe(Fields& field) override {
    RecurrentLayer::describe(field);
    cell.describe(field);
    field.ignore("use_cudnn");
  }
  void build(const std::vector<Shape>& inputs) override {
    require_rank(inputs[0], 3, "(batch, time, features)");
    cell.build(inputs[0][2], [&](const std::string& name, const Shape& shape, const Initializer& initializer,
                                 WeightOptions options) {
      options.group = "cell";
      return add_weight(name, shape, initializer, options);
    });
  }
  std::vector<Shape> state_shapes() const override { return vector_states(cell.state_sizes()); }
  Run run(const Steps& steps) const override { return cell.run(steps); }

  BuiltInCell cell;
};

using SimpleRNNDefinition = BuiltInDefinition<CellKind::simple, SimpleRNNOptions>;
using LSTMDefinition = BuiltInDefinition<CellKind::lstm, LSTMOptions>;
using GRUDefinition = BuiltInDefinition<CellKind::gru, GRUOptions>;

struct RNNDefinition : RecurrentLayer {
  explicit RNNDefinition(std::optional<Layer> given = {}, const RNNOptions& options = {})
      : RecurrentLayer(options), cell(std::move(given)) {
    adopt();
  }
  std::string class_name() const override { return "RNN"; }
  void describe(Fields& field) override {
    RecurrentLayer::describe(field);
    describe_layer(field, "cell", cell);
    if (field.is_reading()) adopt();
  }
  void adopt() {
    if (cell) cell_of(add_layer("cell", *cell));
  }
  void build(const std::vector<Shape>& inputs) override {
    if (inputs[0].size() < 3) require_rank(inputs[0], 3, "(batch, time, features)");
    build_layer(required_layer(cell, "cell"), joined(Shape{inputs[0][0]}, subvector(inputs[0], 2)));
    if (state_shapes().empty()) refuse("its cell has no state");
  }
  std::vector<Shape> state_shapes() const override {
    return vector_states(cell_of(required_layer(cell, "cell")).state_sizes());
  }
  Run run(const Steps& steps) const override { return run_cell(required_layer(cell, "cell"), steps); }

  std::optional<Layer> cell;
};

}  // namespace

void RecurrentLayer::describe(Fields& field) {
  field("return_sequences", return_sequences);
  field("return_state", return_state);
  field("go_backwards", go_backwards);
  field("stateful", stateful);
  field("unroll", unroll_);
  field("zero_output_for_mask", zero_output_for_mask);
}

Tensors RecurrentLayer::call(const Tensors& inputs, const CallOptions& options) {
  if (inputs[0].rank() < 3) require_rank(inputs[0].shape(), 3, "(batch, time, features)");
  if (inputs[0].dim(1) == 0) refuse("the sequences have no steps");
  const Tensor mask = step_mask(inputs[0]);
  const auto in_order = [&](const Tensor& x) { return go_backwards && x.defined() ? flip(x, 1) : x; };
  const bool keeps_states = stateful && !is_inferring_shapes();
  if (keeps_states && states_.empty()) bind_batch_size(inputs[0].dim(0) * replica_count());

  const Steps steps{cast(in_order(inputs[0]), compute_dtype()), in_order(mask),
                    initial_states(inputs[0], options.initial_state.items), options.training,
                    return_sequences};
  const Run result = run(steps);
  for (std::size_t i = 0; keeps_states && i < states_.size(); ++i) states_[i].write(result.states[i]);
  Tensor output = cast(result.output, compute_dtype());
  if (mask.defined()) output = zero_masked_outputs(output, steps.mask);
  // As in Keras, the mask stays in the input's order even if the outputs do not.
  const Tensors outputs{with_mask(output, return_sequences ? mask : Tensor())};
  return return_state ? joined(outputs, cast_all(result.states, compute_dtype())) : outputs;
}

Tensors RecurrentLayer::initial_states(const Tensor& x, const Tensors& given) const {
  Tensors states = given;
  if (given.empty() && stateful && !is_inferring_shapes()) {
    for (const RowState& state : states_) states.push_back(state.read(x));
  } else if (given.empty()) {
    for (const Shape& row : state_shapes())
      states.push_back(zeros(joined(Shape{x.dim(0)}, row), compute_dtype()));
  }
  require_states(states, x.dim(0), state_shapes());
  return cast_all(states, compute_dtype());
}

Tensor RecurrentLayer::zero_masked_outputs(const Tensor& output, const Tensor& mask) const {
  if (!zero_output_for_mask && !unroll_) return output;
  const std::int64_t length = mask.dim(1);
  // Keras's unrolled loop zeroes just the steps before the first real one, whatever the option says.
  Tensor kept = unroll_ ? arange(length) >= min(where(mask, arange(length), length), {1}, true) : mask;
  // Keras 2's heeds the option too, but leaves the mask in the input's order for sequences that run
  // backwards.
  if (unroll_ && zero_output_for_mask && LayerInternals::keras_2_masks(*this))
    kept = logical_and(kept, go_backwards && return_sequences ? flip(mask, 1) : mask);
  return where(with_rank(return_sequences ? kept : slice(kept, 1, length - 1, length), output.rank()), output,
               0);
}

void RecurrentLayer::bind_batch_size(std::int64_t batch_size) {
  if (!states_.empty() && states_[0].batch_size() != batch_size)
    refuse("it is stateful, and takes batches of {} rows, not {}", states_[0].batch_size(), batch_size);
  if (!states_.empty()) return;
  for (const Shape& row : state_shapes()) states_.emplace_back(layer_name() + "/state", batch_size, row);
}

void RecurrentLayer::reset_state() {
  for (const RowState& state : states_) state.reset();
}

Variables RecurrentLayer::own_states() const {
  Variables variables;
  for (const RowState& state : states_) variables.push_back(state.variable());
  return variables;
}

}  // namespace recurrent

Factories recurrent_layer_classes() {
  return factories<recurrent::SimpleRNNDefinition, recurrent::LSTMDefinition, recurrent::GRUDefinition,
                   recurrent::RNNDefinition>();
}

SimpleRNN::SimpleRNN(std::int64_t units, const SimpleRNNOptions& options)
    : Layer(recurrent::SimpleRNNDefinition(units, options), options.name) {}
LSTM::LSTM(std::int64_t units, const LSTMOptions& options)
    : Layer(recurrent::LSTMDefinition(units, options), options.name) {}
GRU::GRU(std::int64_t units, const GRUOptions& options)
    : Layer(recurrent::GRUDefinition(units, options), options.name) {}
RNN::RNN(const OneOrMore<Layer>& cells, const RNNOptions& options)
    : Layer(recurrent::RNNDefinition(cells.items.size() == 1 ? cells.items[0] : StackedRNNCells(cells.items),
                                     options),
            options.name) {}

}  // namespace octavo
