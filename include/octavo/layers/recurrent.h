#pragma once

#include <string>

#include "octavo/layer.h"

namespace octavo {

struct LSTMOptions {
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  bool unit_forget_bias = true;
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  std::string name{};
};
struct LSTM : Layer {
  explicit LSTM(std::int64_t units, const LSTMOptions& options = {});
};

struct GRUOptions {
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool reset_after = true;  ///< apply the reset gate after the recurrent product, which is faster
  std::string name{};
};
struct GRU : Layer {
  explicit GRU(std::int64_t units, const GRUOptions& options = {});
};

}  // namespace octavo
