#pragma once

#include "nn/layers/recurrent/steps.h"
#include "nn/stateful.h"

namespace octavo::recurrent {

inline CallSignature recurrent_signature() { return {{"sequences"}, {"initial_state", "mask", "training"}}; }

/// What RNN, SimpleRNN, LSTM, GRU and ConvLSTM do around their cell.
class RecurrentLayer : public LayerDefinition, public MayBeStateful {
 public:
  template <class Options>
  explicit RecurrentLayer(const Options& options)
      : return_sequences(options.return_sequences),
        return_state(options.return_state),
        go_backwards(options.go_backwards),
        stateful(options.stateful),
        zero_output_for_mask(options.zero_output_for_mask) {}

  /// Of one row.
  virtual std::vector<Shape> state_shapes() const = 0;

  void describe(Fields& field) override;
  CallSignature signature() const final { return recurrent_signature(); }
  Tensors call(const Tensors& inputs, const CallOptions& options) final;
  bool is_stateful() const final { return stateful; }
  Variables own_states() const final;
  void bind_batch_size(std::int64_t batch_size) final;
  void reset_state() final;

  bool return_sequences, return_state, go_backwards, stateful, zero_output_for_mask;

 private:
  virtual Run run(const Steps& steps) const = 0;
  Tensors initial_states(const Tensor& x, const Tensors& given) const;
  Tensor zero_masked_outputs(const Tensor& output, const Tensor& mask) const;

  bool unroll_ = false;  // nothing is unrolled, but Keras treats masked outputs differently with it
  std::vector<RowState> states_;
};

}  // namespace octavo::recurrent
