#include <algorithm>
#include <cmath>

#include "ir/ops.h"
#include "ir/passes/simplify.h"
#include "octavo/octavo.h"
#include "support/tensors.h"
#include "tensor/function_state.h"
#include "tensor/gradients.h"

namespace octavo::testing {
namespace {

using Normalizer = std::function<Tensor(const Tensor&)>;

/// The oracle: no pass takes this for a softmax.
Tensor softmax_by_hand(const Tensor& x) {
  const Tensor powers = exp(x - stop_gradient(max(x, {-1}, true)));
  return powers / sum(powers, {-1}, true);
}

/// Queries, keys and values are (batch, steps, heads, width). The mask is (batch, 1, queries, keys), and
/// hides all keys from some queries. The bias is (1, heads, queries, keys).
struct AttentionInputs {
  Tensor q, k, v, bias, mask;
  Normalizer softmax;

  Tensor scores() const { return einsum("bqhd,bkhd->bhqk", {q, k}); }
  Tensor weighted(const Tensor& weights) const { return einsum("bhqk,bkhd->bqhd", {weights, v}); }
  /// As Keras's Softmax layer.
  Tensor masked_softmax(const Tensor& x, const Tensor& visible) const {
    return where(visible, softmax(where(visible, cast(x, float32), -1e9)), 0);
  }
};

struct Spelling {
  std::string name;
  std::function<Tensor(const AttentionInputs&)> attend;
};

Tensor heads_first(const Tensor& x) { return transpose(x, {0, 2, 1, 3}); }

std::vector<Spelling> fusable_spellings() {
  using In = const AttentionInputs&;
  return {
      {"matmul",
       [](In x) {
         const Tensor scores = matmul(heads_first(x.q), transpose(heads_first(x.k), {0, 1, 3, 2}));
         return heads_first(matmul(x.softmax(scores / sqrt(Tensor(5.0))), heads_first(x.v)));
       }},
      {"one head",
       [](In x) {
         const auto joined_heads = [](const Tensor& y) { return reshape(y, {y.dim(0), y.dim(1), none}); };
         const Tensor scores = matmul(joined_heads(x.q), transpose(joined_heads(x.k), {0, 2, 1}));
         return matmul(x.softmax(0.25 * scores), joined_heads(x.v));
       }},
      {"Llama", [](In x) { return x.weighted(x.masked_softmax(x.scores() * 0.4, x.mask)); }},
      {"GPT-2",
       [](In x) {
         const Tensor scores = einsum("aecd,abcd->acbe", {x.k, x.q * 0.4});
         return einsum("acbe,aecd->abcd", {x.masked_softmax(scores, cast(x.mask, int32)), x.v});
       }},
      {"Gemma",
       [](In x) {
         const Tensor groups = reshape(x.q, {x.q.dim(0), x.q.dim(1), 2, 2, none});
         const Tensor scores = einsum("btkgh,bskh->bkgts", {groups, slice(x.k, 2, 0, 2)});
         const Tensor weights = x.masked_softmax(scores, expand_dims(x.mask, 1));
         return einsum("bkgts,bskh->btkgh", {weights, slice(x.v, 2, 0, 2)});
       }},
      {"shared keys",
       [](In x) {
         const Tensor scores = einsum("bqhd,bkd->bhqk", {x.q, sum(x.k, {2})});
         return einsum("bkd,bhqk->bqhd", {sum(x.v, {2}), x.softmax(scores)});
       }},
      {"T5", [](In x) { return x.weighted(x.softmax(x.scores() + (x.bias + (1.0 - x.mask) * -1e9))); }},
      {"two biases and a learned scale",
       [](In x) { return x.weighted(x.softmax((x.bias + x.scores()) * mean(x.v + 1) - 2.0 * x.mask)); }},
      {"bias and mask", [](In x) { return x.weighted(x.masked_softmax(x.scores() + x.bias, x.mask)); }},
      {"a mask that averages", [](In x) { return x.weighted(x.softmax(where(x.mask, x.scores(), -1e9))); }},
      {"a weak mask, scaled", [](In x) { return x.weighted(x.softmax(where(x.mask, -2, x.scores()) / 2)); }},
      {"dropout",
       [](In x) { return x.weighted(dropout(x.masked_softmax(x.scores() + x.bias, x.mask), 0.3)); }},
      {"dropout from uniform numbers",
       [](In x) {
         const Tensor weights = x.softmax(x.scores());
         return x.weighted(where(random_uniform(weights.shape()) >= 0.3, weights / 0.7, 0));
       }},
      {"infinity",
       [](In x) {
         const Tensor causal = causal_mask(x.q.dim(1), x.k.dim(1));
         return x.weighted(x.softmax(where(causal, x.scores(), -HUGE_VAL)));
       }},
  };
}

std::vector<Spelling> other_spellings() {
  using In = const AttentionInputs&;
  return {
      {"soft cap", [](In x) { return x.weighted(x.softmax(3 * tanh(x.scores() / 3))); }},
      {"shared dropout",
       [](In x) {
         return x.weighted(dropout(x.softmax(x.scores()), 0.5, {none, 1, none, none}));
       }},
      {"scaled weights", [](In x) { return x.weighted(x.softmax(x.scores()) * 2); }},
      {"bias after mask", [](In x) { return x.weighted(x.softmax(where(x.mask, x.scores(), -9) + x.bias)); }},
      {"another mask after",
       [](In x) { return x.weighted(where(x.bias > 0, x.softmax(where(x.mask, x.scores(), -1e9)), 0)); }},
      {"coarse weights",
       [](In x) { return x.weighted(cast(cast(x.softmax(x.scores()), bfloat16), float32)); }},
      {"weights that are also a result",
       [](In x) {
         const Tensor weights = x.softmax(x.scores());
         return x.weighted(weights) + sum(square(weights));
       }},
      {"weights of two products",
       [](In x) {
         const Tensor weights = x.softmax(x.scores());
         return x.weighted(weights) + einsum("bhqk,bkhd->bqhd", {weights, square(x.v)});
       }},
  };
}

Tensors attention_arguments(std::int64_t batch, std::int64_t queries, std::int64_t keys) {
  const Tensor has_keys = expand_dims(arange(queries), 1) > 0;
  return {normal_tensor({batch, queries, 4, 5}, 1), normal_tensor({batch, keys, 4, 5}, 2),
          normal_tensor({batch, keys, 4, 3}, 3), normal_tensor({1, 4, queries, keys}, 4),
          logical_and(normal_tensor({batch, 1, queries, keys}, 5) > -0.5F, has_keys)};
}

/// The result, and the gradients of the queries, the keys, the values and the bias.
Tensors attended(const Spelling& spelling, const Tensors& x, const Normalizer& softmax) {
  const Tensor y = spelling.attend({x[0], x[1], x[2], x[3], x[4], softmax});
  return joined(Tensors{y}, gradients(sum(sin(y)), subvector(x, 0, 4)));
}

Tensor last_axis_softmax(const Tensor& x) { return softmax(x); }

ir::Body graph_of(const std::function<Tensors(const Tensors&)>& body, const Tensors& arguments) {
  return ir::simplify(*detail::FunctionState(body, "attention").trace(types_of(arguments), 1).graph);
}

std::int64_t uses_of(const ir::Op& op, const ir::Body& graph) {
  return std::ranges::count(graph->nodes(), &op, &ir::Node::op);
}

TEST(SpelledAttention, BecomesTheCompositeForwardAndBackward) {
  for (const Spelling& spelling : fusable_spellings()) {
    for (const std::int64_t batch : {1, 3}) {
      const ir::Body graph =
          graph_of([&](const Tensors& x) { return attended(spelling, x, last_axis_softmax); },
                   attention_arguments(batch, 7, 9));
      EXPECT_EQ(uses_of(ir::attention_op, graph), 1) << spelling.name;
      EXPECT_EQ(uses_of(ir::attention_gradient_op, graph), 1) << spelling.name;
      EXPECT_EQ(uses_of(ir::matmul_op, graph), 0) << spelling.name;
    }
  }
}

TEST(SpelledAttention, MovesNothingButTheMask) {
  for (const Spelling& spelling : subvector(fusable_spellings(), 0, 5)) {
    const ir::Body graph =
        graph_of([&](const Tensors& x) { return attended(spelling, x, last_axis_softmax); },
                 attention_arguments(3, 7, 9));
    for (const ir::Node& node : graph->nodes())
      EXPECT_TRUE(!node.is(ir::transpose_op) || node.types[0].dtype == boolean) << spelling.name;
  }
}

TEST(SpelledAttention, StaysWhereTheCompositeDiffersOrGainsNothing) {
  for (const Spelling& spelling : other_spellings()) {
    const ir::Body graph =
        graph_of([&](const Tensors& x) { return attended(spelling, x, last_axis_softmax); },
                 attention_arguments(3, 7, 9));
    EXPECT_EQ(uses_of(ir::attention_op, graph), 0) << spelling.name;
  }
}

TEST(SpelledAttention, KeepsItsValuesAndGradients) {
  const std::vector<Spelling> spellings = fusable_spellings();
  const auto all_with = [&](const Normalizer& softmax) {
    return detail::AnyFunction(
        [&spellings, softmax](const Tensors& x) {
          Tensors results;
          for (const Spelling& spelling : spellings)
            results = joined(results, attended(spelling, x, softmax));
          return results;
        },
        "attention");
  };
  const auto check = [&](const std::string& device, const Tensors& x) {
    set_random_seed(1);
    const Tensors expected = all_with(softmax_by_hand).call(x);
    set_random_seed(1);
    const DeviceScope scope(Strategy::connect(device, {.replicas = 1}).devices()[0]);
    const Tensors actual = all_with(last_axis_softmax).call(x);
    for (std::size_t i = 0; i < actual.size(); ++i)
      EXPECT_TRUE(close(actual[i], expected[i])) << device << ", " << spellings[i / 5].name << ", " << i % 5;
  };
  check("cpu", attention_arguments(3, 37, 19));
  check("cpu", attention_arguments(1, 3, 2));
  check("xla-cpu", attention_arguments(3, 7, 9));
}

TEST(SpelledAttention, TakesAFloat32SoftmaxBetween16BitProducts) {
  Tensors arguments = attention_arguments(3, 7, 9);
  for (std::size_t i = 0; i < 3; ++i) arguments[i] = cast(arguments[i], bfloat16);
  const Spelling casting{"casts", [](const AttentionInputs& x) {
                           return x.weighted(cast(x.masked_softmax(x.scores() * 0.4, x.mask), bfloat16));
                         }};
  const ir::Body graph =
      graph_of([&](const Tensors& x) { return attended(casting, x, last_axis_softmax); }, arguments);
  EXPECT_EQ(uses_of(ir::attention_gradient_op, graph), 1);
}

TEST(SpelledAttention, GivesGradientsOfItsWeightsAndOfItsGradients) {
  const auto run = [](const Normalizer& softmax) {
    const auto body = [&](const Tensors& given) {
      const AttentionInputs x{given[0], given[1], given[2], given[3], given[4], softmax};
      const Tensor weights = softmax(x.scores() + x.bias), loss = sum(sin(x.weighted(weights)));
      const Tensor penalty = sum(square(gradients(loss, Tensors{x.q})[0]));
      return joined(gradients(penalty, Tensors{x.k, x.bias}), gradients(loss, Tensors{weights, x.q}));
    };
    return detail::AnyFunction(body, "attention").call(attention_arguments(2, 7, 9));
  };
  EXPECT_TRUE(close(run(last_axis_softmax), run(softmax_by_hand), 1e-4));
}

TEST(SpelledAttention, PassesNoGradientThroughScoresThatAreOffTheTape) {
  const auto body = [](const Tensors& given) {
    Trace& trace = *Trace::current();
    const AttentionInputs x{given[0], given[1], given[2], given[3], given[4], last_axis_softmax};
    const Tensor weights = softmax(x.scores());
    const auto is_later = [&](const ir::Node& node) { return node.id > trace.value_of(weights).node->id; };
    return group_gradients(trace, sum(sin(x.weighted(weights))), {{trace.value_of(x.q)}}, is_later);
  };
  EXPECT_EQ(max(abs(detail::AnyFunction(body, "attention").call(attention_arguments(2, 7, 9))[0])).item(), 0);
}

}  // namespace
}  // namespace octavo::testing
