// Finds the log-softmax at each row's label, with its gradient and any argmax of the same logits, and makes
// one op of them. If nothing else reads large logits, the op also takes in their product and its gradients.

#include <algorithm>
#include <map>

#include "engine/cpu/fused/view.h"
#include "engine/cpu/kernels/crossentropy/ops.h"
#include "engine/cpu/passes/prepare.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace crossentropy {
namespace {

using ir::Node;
using ir::Value;
using ir::Values;
using Nodes = std::vector<const Node*>;

Ints leading_axes(Value x) { return index_range(0, x.rank() - 1); }

bool runs_along_last_axis(const Node* node, const ir::AxesOp& op) {
  return node != nullptr && node->is(op) && node->as(op)->axes == Ints{node->inputs[0].rank() - 1};
}

/// The value, with one element for each row, that `x` repeats along its last axis.
Value repeated_along_rows(Value x) {
  const auto* spread = x.node->as(ir::broadcast_op);
  if (spread == nullptr) return {};
  const Value source = x.node->inputs[0];
  const Shape rows = subvector(x.shape(), 0, x.rank() - 1);
  const bool repeats =
      source.shape() == joined(rows, Shape{1}) || (source.shape() == rows && spread->axes == leading_axes(x));
  return repeats ? source : Value();
}

/// The labels of which `x` is the one-hot form.
Value labels_of(Value x) {
  if (x.node->is(ir::convert_op)) x = x.node->inputs[0];
  if (!x.node->is(ir::equal_op)) return {};
  for (const int side : {0, 1}) {
    const auto* classes = x.node->inputs[side].node->as(ir::iota_op);
    if (classes != nullptr && classes->dtype == int32 && classes->axis == x.rank() - 1)
      return repeated_along_rows(x.node->inputs[1 - side]);
  }
  return {};
}

/// A value that is kept at each row's label, and zero elsewhere.
struct AtLabels {
  explicit AtLabels(const Node& node) {
    const bool selects = node.is(ir::select_op) && constant_value(node.inputs[2]) == 0;
    if (!selects && !node.is(ir::multiply_op)) return;
    const int side = selects || labels_of(node.inputs[0]) ? 0 : 1;
    labels = labels_of(node.inputs[side]);
    if (labels) kept = node.inputs[1 - side];
  }
  Value labels, kept;
};

/// The op's operands, and the nodes that its results replace.
struct Match {
  Value matrix, labels, cotangent{}, kernel{}, bias{};
  CrossentropyAttributes attributes{};
  std::map<const Node*, Result> replaced{};
  bool flips_kernel_cotangent = false;
  std::string scope{};
};

class Matcher {
 public:
  explicit Matcher(const ir::Graph& graph) : graph_(graph), readers_(find_readers(graph)) {}

  std::optional<Match> at(const Node& log_softmax) const {
    constexpr std::int64_t least_classes = 32;  // shorter rows go faster through the fused passes
    if (!runs_along_last_axis(&log_softmax, ir::log_softmax_op)) return std::nullopt;
    const Value logits = log_softmax.inputs[0], logs = log_softmax.result();
    if (logits.dtype() != float32 || logits.dim(-1) < least_classes || logits.type().size() == 0)
      return std::nullopt;

    const Nodes& readers = readers_.at(logs);
    if (readers.empty() || readers.size() > 2 || readers[0] == nullptr) return std::nullopt;
    const AtLabels chosen(*readers[0]);
    const Node* const total = only_reader(readers[0]->result());
    if (chosen.kept != logs || !runs_along_last_axis(total, ir::reduce_sum_op)) return std::nullopt;
    Match match{.matrix = logits,
                .labels = chosen.labels,
                .replaced = {{total, log_probabilities}},
                .scope = log_softmax.scope};
    const Node* const gradient = readers.size() == 2 ? find_gradient(readers[1], match) : nullptr;
    if ((readers.size() == 2 && gradient == nullptr) || needs_its_own_results(match)) return std::nullopt;

    bool has_other_readers = false;
    for (const Node* reader : readers_of_memory(storage(logits))) {
      if (runs_along_last_axis(reader, ir::argmax_op) && reader->inputs[0].dim(-1) == logits.dim(-1)) {
        match.replaced[reader] = best_classes;
        match.attributes.finds_best = true;
      } else if (reader != &log_softmax) {
        has_other_readers = true;
      }
    }
    if (std::optional<Match> whole = has_other_readers ? std::nullopt : with_product(match, gradient))
      return whole;
    if (gradient != nullptr) match.replaced[gradient] = matrix_cotangent;
    match.attributes.for_matrix = gradient != nullptr;
    return match;
  }

 private:
  const Node* only_reader(Value x) const { return readers_.at(x).size() == 1 ? readers_.at(x)[0] : nullptr; }

  /// Looks through reshapes.
  Nodes readers_of_memory(Value x) const {
    Nodes all;
    for (const Node* reader : readers_.at(x))
      all = joined(std::move(all), reader != nullptr && reader->is(ir::reshape_op)
                                       ? readers_of_memory(reader->result())
                                       : Nodes{reader});
    return all;
  }

  /// The logits' cotangent is `g - exp(logs) * sum(g)`, where `g` is zero but at the labels.
  const Node* find_gradient(const Node* powers, Match& match) const {
    if (powers == nullptr || !powers->is(ir::exp_op)) return nullptr;
    const Node* const product = only_reader(powers->result());
    if (product == nullptr || !product->is(ir::multiply_op)) return nullptr;
    const Node* const difference = only_reader(product->result());
    const Value sums = repeated_along_rows(product->inputs[1]);
    if (difference == nullptr || !difference->is(ir::subtract_op) || !sums) return nullptr;
    const Value g = difference->inputs[0];
    const Node* const sum = storage(sums).node;
    const AtLabels chosen(*g.node);
    if (!runs_along_last_axis(sum, ir::reduce_sum_op) || sum->inputs[0] != g || chosen.labels != match.labels)
      return nullptr;
    match.cotangent = repeated_along_rows(chosen.kept);
    return match.cotangent ? difference : nullptr;
  }

  /// The op needs the labels and the cotangent before it makes the logits.
  bool needs_its_own_results(const Match& match) const {
    std::vector<bool> follows(graph_.nodes().size());
    follows[storage(match.matrix).node->id] = true;
    for (const Node& node : graph_.nodes()) {
      if (std::ranges::any_of(node.inputs, [&](Value x) { return follows[x.node->id]; }))
        follows[node.id] = true;
    }
    return follows[match.labels.node->id] || (match.cotangent && follows[match.cotangent.node->id]);
  }

  static Value bias_of(Value term, std::int64_t classes) {
    const auto* spread = term.node->as(ir::broadcast_op);
    if (spread == nullptr || spread->axes.empty() || spread->axes.back() != term.rank() - 1) return {};
    const Value bias = term.node->inputs[0];
    return bias.dim(-1) == classes && bias.type().size() == classes ? bias : Value();
  }

  std::optional<Match> with_product(Match match, const Node* gradient) const {
    // Smaller logits stay in the cache anyway, and the op shares the classes among its threads.
    constexpr std::int64_t least_bytes = 4 << 20, least_classes = 2048;
    const std::int64_t classes = match.matrix.dim(-1);
    if (match.matrix.type().bytes() < least_bytes || classes < least_classes) return std::nullopt;
    const Node* product = storage(match.matrix).node;
    if (product->is(ir::add_op)) {
      match.bias = bias_of(product->inputs[1], classes);
      product = storage(product->inputs[0]).node;
      if (!match.bias || readers_of_memory(product->result()).size() != 1) return std::nullopt;
    }
    const auto* flips = product->as(ir::matmul_op);
    if (flips == nullptr || flips->transpose_a || product->result().rank() != 2 ||
        product->result().dim(1) != classes || product->inputs[0].dim(1) == 0)
      return std::nullopt;
    match.matrix = product->inputs[0];
    match.kernel = product->inputs[1];
    match.flips_kernel_cotangent = match.kernel.node->is(ir::transpose_op);
    if (match.flips_kernel_cotangent) match.kernel = match.kernel.node->inputs[0];
    match.scope = product->scope;
    match.attributes.projects = true;
    match.attributes.transposes_kernel = flips->transpose_b != match.flips_kernel_cotangent;
    match.attributes.has_bias = static_cast<bool>(match.bias);
    for (const Node* reader : gradient == nullptr ? Nodes{} : readers_of_memory(gradient->result())) {
      if (reader == nullptr || !takes_in(*reader, *product, gradient->result(), match)) return std::nullopt;
    }
    return match;
  }

  /// Whether `reader` makes one of the product's cotangents, or that of the bias, from `g`.
  static bool takes_in(const Node& reader, const Node& product, Value g, Match& match) {
    const auto is_matmul = [&](Value a, Value b, bool transpose_a, bool transpose_b) {
      const auto* flips = reader.as(ir::matmul_op);
      const auto is = [&](Value x, Value wanted) {
        return wanted == g ? storage(x) == g && x.type() == product.types[0] : x == wanted;
      };
      return flips != nullptr && flips->transpose_a == transpose_a && flips->transpose_b == transpose_b &&
             is(reader.inputs[0], a) && is(reader.inputs[1], b);
    };
    const Value features = product.inputs[0], kernel = product.inputs[1];
    const bool is_flipped = product.as(ir::matmul_op)->transpose_b;
    if (is_matmul(g, kernel, false, !is_flipped)) {
      match.attributes.for_matrix = true;
      match.replaced[&reader] = matrix_cotangent;
    } else if (is_flipped ? is_matmul(g, features, true, false) : is_matmul(features, g, true, false)) {
      match.attributes.for_kernel = true;
      match.replaced[&reader] = kernel_cotangent;
    } else if (match.bias && reader.is(ir::reduce_sum_op) && reader.inputs[0].dim(-1) == g.dim(-1) &&
               reader.types[0].size() == g.dim(-1) &&
               reader.as(ir::reduce_sum_op)->axes.back() < reader.inputs[0].rank() - 1) {
      match.attributes.for_bias = true;
      match.replaced[&reader] = bias_cotangent;
    }
    return match.replaced.contains(&reader);
  }

  const ir::Graph& graph_;
  ir::ValueMap<Nodes> readers_;
};

/// Gives values that the source graph computes only after `now`. `simplify` merges the two copies.
class Foresight {
 public:
  Foresight(const Node& now, const ir::Rewriter& to) : now_(now), to_(to) {}

  Value operator()(Value x) {
    if (x.node->id < now_.id || x.node->is(ir::parameter_op)) return to_[x];
    if (!copies_.contains(x.node)) {
      Values operands;
      for (const Value input : x.node->inputs) operands.push_back((*this)(input));
      copies_[x.node] = to_.graph().add_like(*x.node, operands);
    }
    return copies_[x.node][x.index];
  }

 private:
  const Node& now_;
  const ir::Rewriter& to_;
  std::map<const Node*, Values> copies_;
};

Values emit(const Match& match, const Node& now, const ir::Rewriter& to) {
  Foresight early(now, to);
  const std::int64_t rows = match.labels.type().size();
  Values operands{reshape(early(match.matrix), {rows, match.matrix.dim(-1)}),
                  reshape(early(match.labels), {rows})};
  if (match.attributes.pulls_back()) operands.push_back(reshape(early(match.cotangent), {rows}));
  if (match.kernel) operands.push_back(early(match.kernel));
  if (match.bias) operands.push_back(early(match.bias));
  to.graph().scope = match.scope;
  Values results = to.graph().add(crossentropy_op, operands, match.attributes);
  if (match.attributes.for_kernel && match.flips_kernel_cotangent)
    results[kernel_cotangent] = transpose(results[kernel_cotangent], {1, 0});
  return results;
}

}  // namespace
}  // namespace crossentropy

ir::Body fuse_crossentropies(const ir::Graph& graph) {
  const crossentropy::Matcher matcher(graph);
  std::vector<crossentropy::Match> matches;
  for (const ir::Node& node : graph.nodes()) {
    if (std::optional match = matcher.at(node)) matches.push_back(std::move(*match));
  }
  std::vector<ir::Values> results(matches.size());
  return ir::rewrite(graph, [&](const ir::Node& node, ir::Rewriter& to) -> std::optional<ir::Values> {
    for (std::size_t i = 0; i < matches.size(); ++i) {
      const auto found = matches[i].replaced.find(&node);
      if (found == matches[i].replaced.end()) continue;
      if (results[i].empty()) results[i] = emit(matches[i], node, to);
      return ir::Values{reshape(results[i][found->second], node.types[0].shape)};
    }
    return std::nullopt;
  });
}

}  // namespace octavo::cpu
