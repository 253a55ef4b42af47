#pragma once

#include <optional>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

struct DotProductAttentionOptions {
  /// True where a query may attend to a key. It broadcasts to (batch, heads, queries, keys). A query that may
  /// attend to nothing gets the mean of the values, as in JAX.
  Tensor mask{};
  std::optional<double> scale{};  ///< by default, one over the root of the keys' width
  bool is_causal = false;
};

/// The operands and the result are (batch, steps, heads, width). Several of the query's heads may share one
/// of the key's.
Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                             const DotProductAttentionOptions& options = {});

/// Booleans of shape (queries, keys), true where the key comes no later than the query.
Tensor causal_mask(std::int64_t queries, std::int64_t keys);

}  // namespace octavo
#pragma GCC visibility pop
