#include "octavo/layers/sharded_embedding.h"

#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layers/common.h"
#include "octavo/replica.h"
#include "tensor/row_tracking.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

/// This replica's rows of the sum of what every replica has found for the whole batch.
Tensor own_part_of_sum(const Tensor& found) {
  if (replica_count() == 1) return found;
  Shape parts = joined(Shape{replica_count()}, found.shape());
  parts[1] /= replica_count();
  return take(reshape(all_reduce(found), parts), replica_id());
}

struct ShardedEmbeddingDefinition : LayerDefinition, ShardedEmbeddingOptions {
  explicit ShardedEmbeddingDefinition(std::int64_t rows = 0, std::int64_t width = 0,
                                      const ShardedEmbeddingOptions& options = {})
      : ShardedEmbeddingOptions(options), input_dim(rows), output_dim(width) {}
  std::string class_name() const override { return "ShardedEmbedding"; }
  void describe(Fields& field) override {
    field("input_dim", input_dim);
    field("output_dim", output_dim);
    field("combiner", combiner);
    field("embeddings_initializer", embeddings_initializer);
  }
  std::int64_t input_count() const override { return none; }
  bool autocasts() const override { return false; }

  void build(const std::vector<Shape>& inputs) override {
    require_positive("input_dim", input_dim);
    require_positive("output_dim", output_dim);
    if (!combiner.empty() && combiner != "sum" && combiner != "mean" && combiner != "sqrtn")
      refuse("combiner must be 'sum', 'mean' or 'sqrtn', not '{}'", combiner);
    if (inputs.empty() || inputs.size() > (combiner.empty() ? 1 : 2) || inputs.back() != inputs[0])
      refuse("it takes ids and, if it has a combiner, perhaps weights of the same shape");
    if (inputs[0].size() < (combiner.empty() ? 1 : 2))
      refuse("ids of shape {} have too few axes", to_string(inputs[0]));
    embeddings = add_weight("embeddings", {input_dim, output_dim}, embeddings_initializer);
    Access::state(embeddings).is_sharded = true;
  }

  Tensors call(const Tensors& inputs, const CallOptions&) override {
    Tensor ids = cast(inputs[0], int32);
    checked_indices(maximum(ids, 0), input_dim, "the ids of '" + embeddings.name() + "'");
    ids = zero_padding_rows(ids + 1) - 1;  // so that padding touches no row
    const Tensor found = look_up(all_gather(ids));
    if (combiner.empty()) return {cast(with_rows_of(own_part_of_sum(found), ids), compute_dtype())};

    const Tensor weights = where(ids >= 0, inputs.size() > 1 ? cast(inputs[1], float32) : Tensor(1.0), 0.0);
    Tensor combined =
        with_rows_of(own_part_of_sum(sum(found * expand_dims(all_gather(weights), -1), {-2})), ids);
    if (combiner == "mean") combined = divide_no_nan(combined, sum(weights, {-1}, true));
    if (combiner == "sqrtn") combined = divide_no_nan(combined, sqrt(sum(square(weights), {-1}, true)));
    return {cast(combined, compute_dtype())};
  }

  /// The vectors that this replica holds, and zeros for the rest.
  Tensor look_up(const Tensor& ids) const {
    const Tensor is_here = logical_and(ids >= 0, equal(mod(ids, replica_count()), replica_id()));
    const Tensor rows = where(is_here, floor_divide(ids, replica_count()), -1);
    return where(expand_dims(is_here, -1), take(embeddings, rows), 0);
  }

  std::int64_t input_dim, output_dim;
  Variable embeddings;
};

}  // namespace

Factories sharded_layer_classes() { return factories<ShardedEmbeddingDefinition>(); }

ShardedEmbedding::ShardedEmbedding(std::int64_t input_dim, std::int64_t output_dim,
                                   const ShardedEmbeddingOptions& options)
    : Layer(ShardedEmbeddingDefinition(input_dim, output_dim, options), options.name) {}

}  // namespace octavo
