// Attention with several heads, each with projections of its own.

#include <algorithm>
#include <cmath>

#include "base/axes.h"
#include "base/fail.h"
#include "nn/factories.h"
#include "nn/layer_internals.h"
#include "nn/layers/common.h"
#include "nn/layers/projection.h"
#include "octavo/attention.h"
#include "octavo/einsum.h"
#include "octavo/layers/attention.h"
#include "octavo/random.h"

namespace octavo {
namespace {

struct Projection {
  Variable kernel, bias;
  Shape from, to;  // the last axes of the input and of the output
};

/// The einsum equations for projected operands of (batch, ..., heads, width).
struct Equations {
  Equations(std::int64_t rank, const Axes& attended) {
    std::string query, key, stack, queries, keys;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const bool attends = std::ranges::count(attended, axis) > 0;
      query += static_cast<char>('a' + axis);
      key += attends ? static_cast<char>('A' + axis) : query.back();
      if (!attends && axis + 1 < rank) stack += query.back();
    }
    for (const std::int64_t axis : attended) {
      queries += query[axis];
      keys += key[axis];
    }
    scores = query + "," + key + "->" + stack + queries + keys;
    combine = stack + queries + keys + "," + key + "->" + query;
  }
  std::string scores, combine;
};

struct HeadsDefinition : LayerDefinition, MultiHeadAttentionOptions {
  bool takes_activity_regularizer() const override { return false; }
  HeadsDefinition(std::int64_t count, std::int64_t width, const MultiHeadAttentionOptions& options)
      : MultiHeadAttentionOptions(options), heads(count), key_dim(width) {}

  void describe(Fields& field) override {
    field("dropout", dropout);
    field("use_bias", use_bias);
    field("use_gate", use_gate);
    field("sliding_window", sliding_window);
    describe_weight(field, "kernel", kernel_initializer, kernel_regularizer, kernel_constraint);
    describe_weight(field, "bias", bias_initializer, bias_regularizer, bias_constraint);
    field.only("activity_regularizer", {});  // Keras applies it to each projection
    field("seed", seed);
    field.ignore("flash_attention");
  }
  std::int64_t input_count() const override { return none; }
  CallSignature signature() const override {
    return {{"query", "value", "key"},
            {"query_mask", "value_mask", "key_mask", "attention_mask", "return_attention_scores", "training",
             "use_causal_mask"}};
  }

  Projection add_projection(const std::string& title, const std::string& group, const Shape& from,
                            const Shape& to) {
    Projection projection{{}, {}, from, to};
    projection.kernel =
        add_weight(title + "/kernel", joined(from, to),
                   with_fan_in(kernel_initializer,
                               std::max<std::int64_t>(from.front() * (from.size() > 1 ? from.back() : 1), 1)),
                   {.group = group, .regularizer = kernel_regularizer, .constraint = kernel_constraint});
    if (use_bias)
      projection.bias =
          add_weight(title + "/bias", to, bias_initializer,
                     {.group = group, .regularizer = bias_regularizer, .constraint = bias_constraint});
    return projection;
  }

  /// `prefix` begins the names of the projections' folders in a weights file.
  void add_projections(const std::vector<Shape>& inputs, std::int64_t key_heads, const std::string& prefix) {
    require_inputs(inputs);
    if (sliding_window) require_positive("sliding_window", *sliding_window);
    const std::int64_t width = value_dim.value_or(key_dim);
    const Shape features{inputs[0].back()};
    query = add_projection("query", prefix + "query_dense", features, {heads, key_dim});
    key = add_projection("key", prefix + "key_dense", {inputs.back().back()}, {key_heads, key_dim});
    if (use_gate) gate = add_projection("gate", "_gate_dense", features, {heads, width});
    value = add_projection("value", prefix + "value_dense", {inputs[1].back()}, {key_heads, width});
    output = add_projection("attention_output", prefix + "output_dense", {heads, width},
                            output_shape.items.empty() ? features : output_shape.items);
  }

  static void require_inputs(const std::vector<Shape>& inputs) {
    if (inputs.size() != 2 && inputs.size() != 3)
      refuse("it takes a query, a value and perhaps a key, but was given {} input(s)", inputs.size());
    for (const Shape& shape : inputs) {
      if (shape.size() < 3 || shape.size() != inputs[0].size())
        refuse("it takes inputs of (batch, steps..., features), but was given {} and {}",
               to_string(inputs[0]), to_string(shape));
    }
  }

  /// As a plain product with a bias along its last axis, which the engines fuse.
  Tensor project(const Projection& projection, const Tensor& x) const {
    const Shape leading = subvector(x.shape(), 0, x.rank() - std::ssize(projection.from));
    if (joined(leading, projection.from) != x.shape())
      refuse("it takes {} features, but was given shape {}", to_string(projection.from),
             to_string(x.shape()));
    const std::int64_t depth = element_count(projection.from), width = element_count(projection.to);
    const Tensor product = matmul(reshape(x, {element_count(leading), depth}),
                                  reshape(computed(projection.kernel), {depth, width}));
    return reshape(use_bias ? product + reshape(computed(projection.bias), {width}) : product,
                   joined(leading, projection.to));
  }

  Axes attended_axes(std::int64_t input_rank) const {
    if (attention_axes.items.empty()) return index_range(1, input_rank - 1);
    Axes axes;
    for (const std::int64_t axis : attention_axes.items) {
      axes.push_back(resolve_axis(axis, input_rank));
      if (axes.back() == 0 || axes.back() == input_rank - 1)
        refuse("attention_axes cannot hold the batch or the features");
    }
    return axes;
  }

  /// All the masks in one, with an axis for the heads; undefined if there are none.
  Tensor combined_mask(const Tensors& inputs, const CallOptions& options, std::int64_t attended) const {
    Tensor mask;
    const auto narrow = [&](const Tensor& more) {
      mask = mask.defined() ? logical_and(mask, more) : cast(more, boolean);
    };
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (mask_of(inputs[i]).defined()) narrow(expand_dims(mask_of(inputs[i]), i == 0 ? -1 : -2));
    }
    const std::int64_t queries = inputs[0].dim(1), keys = inputs[1].dim(1);
    if (options.use_causal_mask) narrow(expand_dims(causal_mask(queries, keys), 0));
    if (sliding_window)
      narrow(abs(reshape(arange(queries), {1, queries, 1}) - arange(keys)) < *sliding_window);
    if (options.attention_mask.defined()) narrow(options.attention_mask);
    while (mask.defined() && mask.rank() < inputs[0].rank() + attended)
      mask = expand_dims(mask, -2 * attended - 1);
    return mask;
  }

  Tensor for_each_head(const Tensor& x) const {
    if (x.dim(-2) == heads) return x;
    const Shape leading = subvector(x.shape(), 0, x.rank() - 2);
    const Tensor copies =
        broadcast_to(expand_dims(x, -2), joined(leading, Shape{x.dim(-2), heads / x.dim(-2), x.dim(-1)}));
    return reshape(copies, joined(leading, Shape{heads, x.dim(-1)}));
  }

  /// The result and the scores. Unlike `dot_product_attention`, it gives zeros for a query that may attend to
  /// nothing.
  Tensors attend_with_scores(const Tensors& projected, const Tensor& mask, const Axes& attended,
                             bool training) const {
    const double masked_score = compute_dtype() == float16 ? -3e4 : -1e9;  // it must be finite
    const Equations equations(projected[0].rank(), attended);
    Tensor scores = einsum(equations.scores, {projected[0] * (1 / std::sqrt(static_cast<double>(key_dim))),
                                              for_each_head(projected[1])});
    if (mask.defined()) scores = where(mask, scores, masked_score);
    const Shape shape = scores.shape();
    scores = reshape(
        softmax(reshape(scores,
                        joined(subvector(shape, 0, std::ssize(shape) - std::ssize(attended)), Shape{none}))),
        shape);
    if (mask.defined()) scores = where(mask, scores, 0);
    return {einsum(equations.combine,
                   {training ? octavo::dropout(scores, dropout) : scores, for_each_head(projected[2])}),
            scores};
  }

  Tensors call(const Tensors& inputs, const CallOptions& options) override {
    std::vector<Shape> shapes;
    for (const Tensor& input : inputs) shapes.push_back(input.shape());
    require_inputs(shapes);
    const Axes attended = attended_axes(inputs[0].rank());
    const Tensor mask = combined_mask(inputs, options, std::ssize(attended));
    const Tensors projected{project(query, inputs[0]), project(key, inputs.back()),
                            project(value, inputs[1])};
    const bool needs_scores = dropout > 0 || options.return_attention_scores || inputs[0].rank() != 3;
    Tensors results =
        needs_scores
            ? attend_with_scores(projected, mask, attended, options.training)
            : Tensors{dot_product_attention(projected[0], projected[1], projected[2], {.mask = mask})};
    results[0] = project(output, use_gate ? results[0] * sigmoid(project(gate, inputs[0])) : results[0]);
    results[0] = with_mask(results[0], mask_of(inputs[0]));
    if (!options.return_attention_scores) results.resize(1);
    return results;
  }

  std::int64_t heads, key_dim;
  std::optional<std::int64_t> seed;  // kept for Keras
  Projection query, key, gate, value, output;
};

struct MultiHeadDefinition : HeadsDefinition {
  explicit MultiHeadDefinition(std::int64_t count = 0, std::int64_t width = 0,
                               const MultiHeadAttentionOptions& options = {})
      : HeadsDefinition(count, width, options) {}
  std::string class_name() const override { return "MultiHeadAttention"; }
  void describe(Fields& field) override {
    field("num_heads", heads);
    field("key_dim", key_dim);
    field("value_dim", value_dim);
    field("output_shape", output_shape);
    field("attention_axes", attention_axes);
    HeadsDefinition::describe(field);
  }
  void build(const std::vector<Shape>& inputs) override {
    require_positive("num_heads", heads);
    require_positive("key_dim", key_dim);
    add_projections(inputs, heads, "");
  }
};

struct GroupedQueryDefinition : HeadsDefinition {
  explicit GroupedQueryDefinition(std::int64_t width = 0, std::int64_t count = 0, std::int64_t groups = 0,
                                  const MultiHeadAttentionOptions& options = {})
      : HeadsDefinition(count, width, options), key_heads(groups) {}
  std::string class_name() const override { return "GroupQueryAttention"; }
  void describe(Fields& field) override {
    field("head_dim", key_dim);
    field("num_query_heads", heads);
    field("num_key_value_heads", key_heads);
    HeadsDefinition::describe(field);
  }
  void build(const std::vector<Shape>& inputs) override {
    require_positive("head_dim", key_dim);
    require_positive("num_key_value_heads", key_heads);
    if (heads % key_heads != 0)
      refuse("num_key_value_heads, {}, must divide num_query_heads, {}", key_heads, heads);
    if (value_dim || !output_shape.items.empty() || !attention_axes.items.empty())
      refuse("it takes no value_dim, output_shape or attention_axes");
    for (const Shape& shape : inputs) require_rank(shape, 3, "(batch, steps, features)");
    add_projections(inputs, key_heads, "_");
    if (inputs[0].back() != inputs[1].back()) refuse("its query and its value must have as many features");
  }
  std::int64_t key_heads;
};

}  // namespace

Factories multi_head_layer_classes() { return factories<MultiHeadDefinition, GroupedQueryDefinition>(); }

MultiHeadAttention::MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                                       const MultiHeadAttentionOptions& options)
    : Layer(MultiHeadDefinition(num_heads, key_dim, options), options.name) {
  // Calls that are wired in C++ name no masks, so with Keras 3's rule every later layer would lose them.
  LayerInternals::use_keras_2_masks(definition());
}
GroupQueryAttention::GroupQueryAttention(std::int64_t head_dim, std::int64_t num_query_heads,
                                         std::int64_t num_key_value_heads,
                                         const MultiHeadAttentionOptions& options)
    : Layer(GroupedQueryDefinition(head_dim, num_query_heads, num_key_value_heads, options), options.name) {}

}  // namespace octavo
