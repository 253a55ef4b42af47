#pragma once

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct DenseOptions {
  std::string activation = "linear";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, bias_constraint{};
  std::string name{};
};
struct Dense : Layer {
  explicit Dense(std::int64_t units, const DenseOptions& options = {});
};

struct Activation : Layer {
  explicit Activation(const std::string& activation, const LayerOptions& options = {});
};

struct DropoutOptions {
  Shape noise_shape{};
  std::string name{};
};
struct Dropout : Layer {
  explicit Dropout(double rate, const DropoutOptions& options = {});
};

struct EmbeddingOptions {
  Initializer embeddings_initializer = "random_uniform";
  std::optional<Regularizer> embeddings_regularizer{};
  std::optional<Constraint> embeddings_constraint{};
  bool mask_zero = false;  ///< id 0 is padding, which later layers and the loss pass over
  std::string name{};
};
struct Embedding : Layer {
  Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
