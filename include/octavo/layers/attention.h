#pragma once

// These layers take {query, value} or {query, value, key}, and heed their masks. See CallOptions for causal
// masks and scores.

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct AttentionOptions {
  bool use_scale = false;
  std::string score_mode = "dot";  ///< or "concat"
  double dropout = 0;
  std::string name{};
};
struct Attention : Layer {
  explicit Attention(const AttentionOptions& options = {});
};

struct AdditiveAttentionOptions {
  bool use_scale = true;
  double dropout = 0;
  std::string name{};
};
struct AdditiveAttention : Layer {
  explicit AdditiveAttention(const AdditiveAttentionOptions& options = {});
};

struct MultiHeadAttentionOptions {
  /// GroupQueryAttention takes none of the first three.
  std::optional<std::int64_t> value_dim{};
  OneOrMore<std::int64_t> output_shape{};
  OneOrMore<std::int64_t> attention_axes{};
  double dropout = 0;
  bool use_bias = true;
  bool use_gate = false;
  std::optional<std::int64_t> sliding_window{};
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  std::optional<Regularizer> kernel_regularizer{}, bias_regularizer{};
  std::optional<Constraint> kernel_constraint{}, bias_constraint{};
  std::string name{};
};
struct MultiHeadAttention : Layer {
  MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                     const MultiHeadAttentionOptions& options = {});
};
struct GroupQueryAttention : Layer {
  GroupQueryAttention(std::int64_t head_dim, std::int64_t num_query_heads, std::int64_t num_key_value_heads,
                      const MultiHeadAttentionOptions& options = {});
};

}  // namespace octavo
#pragma GCC visibility pop
