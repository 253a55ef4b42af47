#pragma once

#include <string>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

struct ShardedEmbeddingOptions {
  /// "sum", "mean" or "sqrtn" combines the ids along the last axis. Without one, each id gives a vector.
  std::string combiner{};
  Initializer embeddings_initializer = "random_uniform";
  std::string name{};
};

/// An embedding whose rows are spread over the replicas, and of which a step updates only those that it has
/// looked up. A negative id stands for none. With a combiner, a second input may give each id a weight.
/// The optimizer must be SGD, Adagrad or Adam.
struct ShardedEmbedding : Layer {
  ShardedEmbedding(std::int64_t input_dim, std::int64_t output_dim,
                   const ShardedEmbeddingOptions& options = {});
};

/// Lists of ids as the layer takes them: both have the shape (rows, width), and the ids are padded with -1.
struct IdBags {
  Tensor ids, weights;
};
/// Row `i` has the ids from `row_splits[i]` to `row_splits[i + 1]`. Weights default to 1, and the width to
/// the longest row's; a row that is longer than `width` is refused.
IdBags bags_from_ragged(const Tensor& ids, const Tensor& row_splits, const Tensor& weights = {},
                        std::int64_t width = none);
/// The same, where `row_of_id` gives each id's row, in any order.
IdBags bags_from_sparse(const Tensor& ids, const Tensor& row_of_id, std::int64_t rows,
                        const Tensor& weights = {}, std::int64_t width = none);

}  // namespace octavo
#pragma GCC visibility pop
