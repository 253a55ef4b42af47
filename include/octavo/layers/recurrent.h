#pragma once

// Layers over (batch, time, features). RNNOptions explains the options that they share.

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct LSTMOptions {
  std::string activation = "tanh";
  std::string recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  bool unit_forget_bias = true;
  std::optional<Regularizer> kernel_regularizer{}, recurrent_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, recurrent_constraint{}, bias_constraint{};
  double dropout = 0, recurrent_dropout = 0;
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool zero_output_for_mask = false;
  std::string name{};
};
struct LSTM : Layer {
  explicit LSTM(std::int64_t units, const LSTMOptions& options = {});
};

struct GRUOptions {
  std::string activation = "tanh";
  std::string recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, recurrent_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, recurrent_constraint{}, bias_constraint{};
  double dropout = 0, recurrent_dropout = 0;
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool reset_after = true;  ///< apply the reset gate after the recurrent product, which is faster
  bool zero_output_for_mask = false;
  std::string name{};
};
struct GRU : Layer {
  explicit GRU(std::int64_t units, const GRUOptions& options = {});
};

struct SimpleRNNOptions {
  std::string activation = "tanh";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, recurrent_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, recurrent_constraint{}, bias_constraint{};
  double dropout = 0, recurrent_dropout = 0;
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool zero_output_for_mask = false;
  std::string name{};
};
struct SimpleRNN : Layer {
  explicit SimpleRNN(std::int64_t units, const SimpleRNNOptions& options = {});
};

struct RNNOptions {
  bool return_sequences = false;  ///< every step's output, and not only the last
  bool return_state = false;      ///< the last states follow the output
  bool go_backwards = false;      ///< the outputs then come in reverse order too
  /// Each row starts from the states in which that row of the previous batch ended; see `reset_state`.
  bool stateful = false;
  bool zero_output_for_mask = false;  ///< otherwise a masked step repeats the output before it
  std::string name{};
};
/// Runs a cell along the time axis. Several cells are stacked.
struct RNN : Layer {
  explicit RNN(const OneOrMore<Layer>& cells, const RNNOptions& options = {});
};

struct BidirectionalOptions {
  std::string merge_mode = "concat";  ///< also "sum", "mul", "ave", or "" for two outputs
  std::optional<Layer> backward_layer{};
  std::string name{};
};
/// Runs a new copy of a recurrent layer in each direction. States are listed forward ones first.
struct Bidirectional : Layer {
  explicit Bidirectional(const Layer& layer, const BidirectionalOptions& options = {});
};

/// Applies a layer or a model to each step of (batch, time, ...).
struct TimeDistributed : Layer {
  explicit TimeDistributed(const Layer& layer, const LayerOptions& options = {});
};

/// One time step, for RNN. `build` gets the shape of a step's input first. `call` takes that input and the
/// states, and gives the output and the next states.
class CellDefinition : public LayerDefinition {
 public:
  /// The width of each state.
  virtual std::vector<std::int64_t> state_sizes() const = 0;
  virtual std::int64_t output_size() const { return state_sizes().at(0); }

  std::int64_t input_count() const override { return none; }
  CallSignature signature() const override { return {{"inputs", "states"}, {"training"}}; }
};

struct LSTMCellOptions {
  std::string activation = "tanh";
  std::string recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  bool unit_forget_bias = true;
  std::optional<Regularizer> kernel_regularizer{}, recurrent_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, recurrent_constraint{}, bias_constraint{};
  double dropout = 0, recurrent_dropout = 0;
  std::string name{};
};
struct LSTMCell : Layer {
  explicit LSTMCell(std::int64_t units, const LSTMCellOptions& options = {});
};

struct GRUCellOptions {
  std::string activation = "tanh";
  std::string recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, recurrent_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, recurrent_constraint{}, bias_constraint{};
  double dropout = 0, recurrent_dropout = 0;
  bool reset_after = true;
  std::string name{};
};
struct GRUCell : Layer {
  explicit GRUCell(std::int64_t units, const GRUCellOptions& options = {});
};

struct SimpleRNNCellOptions {
  std::string activation = "tanh";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, recurrent_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, recurrent_constraint{}, bias_constraint{};
  double dropout = 0, recurrent_dropout = 0;
  std::string name{};
};
struct SimpleRNNCell : Layer {
  explicit SimpleRNNCell(std::int64_t units, const SimpleRNNCellOptions& options = {});
};

/// A cell in which each of these feeds the next. Its states are theirs, in order.
struct StackedRNNCells : Layer {
  explicit StackedRNNCells(const std::vector<Layer>& cells, const LayerOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
