#pragma once

// The built-in layers, with Keras's names, options and defaults. An activation is "linear", "relu", "elu",
// "sigmoid", "tanh" or "softmax".

#include <string>

#include "octavo/layer.h"
#include "octavo/ops.h"

namespace octavo {

/// For layers whose only option is their name.
struct LayerOptions {
  std::string name{};
};

struct DenseOptions {
  std::string activation = "linear";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::string name{};
};
struct Dense : Layer {
  explicit Dense(std::int64_t units, const DenseOptions& options = {});
};

struct Activation : Layer {
  explicit Activation(const std::string& activation, const LayerOptions& options = {});
};

struct Flatten : Layer {
  explicit Flatten(const LayerOptions& options = {});
};

struct DropoutOptions {
  Shape noise_shape{};
  std::string name{};
};
struct Dropout : Layer {
  explicit Dropout(double rate, const DropoutOptions& options = {});
};

struct RescalingOptions {
  double offset = 0;
  std::string name{};
};
struct Rescaling : Layer {
  explicit Rescaling(double scale, const RescalingOptions& options = {});
};

struct ResizingOptions {
  std::string interpolation = "bilinear";  ///< also "nearest", "bicubic", "lanczos3" and "lanczos5"
  bool crop_to_aspect_ratio = false;
  bool pad_to_aspect_ratio = false;
  double fill_value = 0;
  bool antialias = false;
  std::string name{};
};
struct Resizing : Layer {
  Resizing(std::int64_t height, std::int64_t width, const ResizingOptions& options = {});
};

struct EmbeddingOptions {
  Initializer embeddings_initializer = "random_uniform";
  std::string name{};
};
struct Embedding : Layer {
  Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {});
};

struct ConvLayerOptions {
  Sizes strides = 1;
  std::string padding = "valid";
  Sizes dilation_rate = 1;
  std::int64_t groups = 1;
  std::string activation = "linear";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::string name{};
};
struct Conv2D : Layer {
  Conv2D(std::int64_t filters, const Sizes& kernel_size, const ConvLayerOptions& options = {});
};

struct PoolingLayerOptions {
  Sizes strides{};  ///< by default, the pool's size
  std::string padding = "valid";
  std::string name{};
};
struct MaxPooling2D : Layer {
  explicit MaxPooling2D(const Sizes& pool_size = 2, const PoolingLayerOptions& options = {});
};

struct BatchNormalizationOptions {
  std::int64_t axis = -1;
  double momentum = 0.99;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = "zeros";
  Initializer gamma_initializer = "ones";
  Initializer moving_mean_initializer = "zeros";
  Initializer moving_variance_initializer = "ones";
  std::string name{};
};
/// Its statistics cover the real rows of the global batch, on all replicas.
struct BatchNormalization : Layer {
  explicit BatchNormalization(const BatchNormalizationOptions& options = {});
};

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
