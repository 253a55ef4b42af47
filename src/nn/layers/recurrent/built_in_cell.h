#pragma once

#include "nn/layers/recurrent/steps.h"

namespace octavo::recurrent {

enum class CellKind : std::uint8_t { simple, lstm, gru };

/// "SimpleRNN", "LSTM" or "GRU".
std::string layer_class_name(CellKind kind);

/// The options, weights and arithmetic that a layer such as LSTM has in common with its cell class.
class BuiltInCell {
 public:
  using AddWeight =
      std::function<Variable(const std::string&, const Shape&, const Initializer&, WeightOptions)>;

  template <class Options>
  BuiltInCell(CellKind kind, std::int64_t units, const Options& options)
      : kind_(kind),
        units_(units),
        activation_(options.activation),
        use_bias_(options.use_bias),
        dropout_(options.dropout),
        recurrent_dropout_(options.recurrent_dropout),
        kernel_{options.kernel_initializer, options.kernel_regularizer, options.kernel_constraint},
        recurrent_{options.recurrent_initializer, options.recurrent_regularizer,
                   options.recurrent_constraint},
        bias_{options.bias_initializer, options.bias_regularizer, options.bias_constraint} {
    if constexpr (requires { options.recurrent_activation; })
      recurrent_activation_ = options.recurrent_activation;
    if constexpr (requires { options.unit_forget_bias; }) unit_forget_bias_ = options.unit_forget_bias;
    if constexpr (requires { options.reset_after; }) reset_after_ = options.reset_after;
  }

  void describe(Fields& field);
  void build(std::int64_t features, const AddWeight& add_weight);
  std::vector<std::int64_t> state_sizes() const;
  /// It computes in the dtype of `steps.x`.
  Run run(const Steps& steps) const;

 private:
  struct Weight {
    Initializer initializer;
    std::optional<Regularizer> regularizer;
    std::optional<Constraint> constraint;
    Variable variable{};
  };

  std::int64_t gates() const;
  bool has_recurrent_bias() const { return kind_ == CellKind::gru && reset_after_; }
  Shape bias_shape() const;
  Tensor bias(DType dtype) const;
  Run run_composite(const Steps& steps) const;
  Run run_scan(const Steps& steps) const;

  CellKind kind_;
  std::int64_t units_;
  std::string activation_, recurrent_activation_ = "sigmoid";
  bool use_bias_, unit_forget_bias_ = true, reset_after_ = true;
  double dropout_, recurrent_dropout_;
  std::optional<std::int64_t> seed_;  // kept for Keras; masks here follow the run's seed
  Weight kernel_, recurrent_, bias_;
};

}  // namespace octavo::recurrent
