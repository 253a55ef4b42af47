// The pattern has five stages: a matmul, moves, elementwise ops around a softmax, moves, and a matmul. Moves
// are reshapes and transposes. Casts and scales may also stand among the moves.
//
// Axes are named by their place in the softmax, and those of size 1 are left out. Any other axis in the
// pattern is one of those, or several merged.

#include "ir/attention_pattern.h"

#include <algorithm>
#include <cmath>

#include "ir/build.h"
#include "ir/random_bits.h"

namespace octavo::ir {
namespace {

/// For each axis of a value, the softmax's axes that it holds.
using Layout = std::vector<Ints>;

Ints flattened(const Layout& layout) {
  Ints axes;
  for (const Ints& merged : layout) axes = joined(axes, merged);
  return axes;
}

bool includes(const Ints& axes, std::int64_t axis) { return std::ranges::count(axes, axis) > 0; }
bool is_move(const Node& node) { return node.is(reshape_op) || node.is(transpose_op); }
bool is_cast(const Node& node) {
  return node.is(identity_op) || (node.is(convert_op) && is_floating(node.inputs[0].dtype()));
}

/// Whether all its elements are visibly one number.
bool is_uniform(Value x) {
  return x.node->is(constant_op) || (x.node->is(broadcast_op) && x.node->inputs[0].type().size() == 1);
}

/// Whether the two are made from one value in one way.
bool are_alike(Value a, Value b) {
  const Node &left = *a.node, &right = *b.node;
  return a == b || (left.op == right.op && left.inputs.size() == 1 && left.types.size() == 1 &&
                    to_string(left.attributes) == to_string(right.attributes) && right.inputs.size() == 1 &&
                    are_alike(left.inputs[0], right.inputs[0]));
}

/// A node, and the operand through which the scores or the weights enter it.
struct Link {
  const Node* node;
  std::size_t operand;

  Value input() const { return node->inputs[operand]; }
  /// Of an op with two operands, or the other branch of a select.
  Value other() const { return node->inputs[node->is(select_op) ? 3 - operand : 1 - operand]; }
};
using Chain = std::vector<Link>;

/// Whether the attention op may have a counterpart for the link.
bool can_follow(const Link& link) {
  const Node& node = *link.node;
  if (is_move(node) || is_cast(node) || node.is(add_op)) return true;
  if (node.is(select_op)) return link.operand > 0 && link.other().node->is(constant_op);
  if (node.is(subtract_op)) return link.operand == 0;
  return (node.is(multiply_op) || (node.is(divide_op) && link.operand == 0)) && is_uniform(link.other());
}

/// The shortest way to `x` from a node of that op. Its first link is a placeholder for that node.
Chain chain_from(const Op& op, Value x) {
  constexpr std::size_t most_links = 16, most_chains = 64;  // sums of sums branch without end
  std::vector<Chain> chains{{}};
  for (std::size_t i = 0; i < std::min(chains.size(), most_chains); ++i) {
    const Chain later = chains[i];
    const Node* node = later.empty() ? x.node : later[0].input().node;
    if (node->is(op)) return joined(Chain{{node, 0}}, later);
    for (std::size_t operand = 0; operand < node->inputs.size() && later.size() < most_links; ++operand) {
      if (can_follow({node, operand})) chains.push_back(joined(Chain{{node, operand}}, later));
    }
  }
  return {};
}

/// The random bits on which a select depends, and the bound below which it gives its other branch.
struct DropTest {
  Value bits{};
  double bound = 0;
};

/// Knows `dropout`, and a uniform number that must reach the rate, as in Keras.
DropTest drop_test_of(const Link& select) {
  const Node& test = *select.node->inputs[0].node;
  if (test.is(less_op) && select.operand == 2) {
    const std::optional<double> bound = constant_value(test.inputs[1]);
    return bound ? DropTest{test.inputs[0], *bound} : DropTest{};
  }
  if (!test.is(less_equal_op) || select.operand != 1) return {};
  const std::optional<double> rate = constant_value(test.inputs[0]);
  Value uniform = test.inputs[1];
  while (uniform.node->is(identity_op)) uniform = uniform.node->inputs[0];
  const Node& product = *uniform.node;
  if (!rate || uniform.dtype() != float32 || !product.is(multiply_op) ||
      constant_value(product.inputs[1]) != 1 / random_bits_limit || !product.inputs[0].node->is(convert_op))
    return {};
  return {product.inputs[0].node->inputs[0], std::ceil(*rate * random_bits_limit)};
}

/// What happens between the two products, in the attention op's terms.
class Weighting {
 public:
  /// False if the op cannot do the same.
  bool add_to_scores(const Link& link) {
    const Node& node = *link.node;
    if (node.is(select_op)) return hide(link);
    if (node.is(multiply_op) || node.is(divide_op)) return scale(link);
    if (mask) return false;  // the masked scores would differ from one another
    const Value term = convert(compact(link.other()), float32);
    if (node.is(subtract_op)) {
      bias = bias ? bias - term : -term;
    } else {
      bias = bias ? bias + term : term;
    }
    return true;
  }

  bool add_to_weights(const Link& link) {
    const Node& node = *link.node;
    const std::optional<double> number = constant_value(link.other());
    if (number && (node.is(multiply_op) || node.is(divide_op))) {
      broadcasts.push_back(link.other());
      attributes.kept_scale *= node.is(divide_op) ? 1 / *number : *number;
      return std::isfinite(attributes.kept_scale);
    }
    if (!node.is(select_op) || number != 0) return false;
    if (drop(link)) return true;
    attributes.zeroes_masked = true;
    return selects_.size() == 1 && link.operand == selects_[0].operand &&
           are_alike(node.inputs[0], selects_[0].node->inputs[0]);
  }

  AttentionAttributes attributes;
  Value factor;      // a scale that is not a constant
  Value mask, bias;  // with the softmax's rank
  Value draw;
  Values broadcasts;

 private:
  /// The same rank, with size 1 for the axes that were broadcast.
  Value compact(Value x) {
    const Node& node = *x.node;
    Shape shape(x.rank(), 1);
    const auto* spread = node.as(broadcast_op);
    if (spread == nullptr && !node.is(constant_op) && !node.is(convert_op) && !node.is(not_op)) return x;
    broadcasts.push_back(x);
    if (node.is(constant_op)) return full(x.graph(), {x.dtype(), shape}, *constant_value(x));
    const Value source = compact(node.inputs[0]);
    if (spread == nullptr) return x.graph().add_like(node, {source})[0];
    for (std::int64_t axis = 0; axis < source.rank(); ++axis) shape[spread->axes[axis]] = source.dim(axis);
    return reshape(source, shape);
  }

  bool hide(const Link& link) {
    const double score = *constant_value(link.other());
    if (mask && score != attributes.masked_score) return false;
    attributes.masked_score = score;
    const Value condition = compact(link.node->inputs[0]);
    const Value visible = link.operand == 1 ? condition : apply(not_op, {condition});
    mask = mask ? binary(and_op, mask, visible) : visible;
    selects_.push_back(link);
    return true;
  }

  bool drop(const Link& link) {
    const auto [bits, bound] = drop_test_of(link);
    if (draw || !bits || !(bound >= 0 && bound <= random_bits_limit)) return false;
    draw = draw_of(bits);
    if (draw) attributes.dropped_below = static_cast<std::int64_t>(bound);
    return static_cast<bool>(draw);
  }

  bool scale(const Link& link) {
    const bool divides = link.node->is(divide_op);
    if (const std::optional<double> number = constant_value(link.other())) {
      const double ratio = divides ? 1 / *number : *number;
      broadcasts.push_back(link.other());
      attributes.scale *= ratio;
      if (bias) bias = bias * ratio;
      if (mask) attributes.masked_score *= ratio;
      return std::isfinite(attributes.scale);
    }
    const Value given = convert(reshape(compact(link.other()), {}), float32);
    const Value ratio = divides ? 1 / given : given;
    factor = factor ? factor * ratio : ratio;
    if (bias) bias = bias * ratio;
    return !mask;
  }

  Chain selects_;
};

/// One of the two matmuls' stacks of matrices, as (stack, rows, columns) once it is `transposed`.
struct Matrices {
  Value value;
  bool transposed;
};

Matrices left_of(const Node& product) { return {product.inputs[0], product.as(matmul_op)->transpose_a}; }
Matrices right_of(const Node& product) { return {product.inputs[1], product.as(matmul_op)->transpose_b}; }
Matrices flipped(const Matrices& matrices) { return {matrices.value, !matrices.transposed}; }
std::int64_t width_of(const Matrices& matrices) { return matrices.value.dim(matrices.transposed ? 1 : 2); }

/// Carries values between their layouts in the pattern and those of the attention op.
class Arranger {
 public:
  explicit Arranger(Shape softmax) : sizes_(std::move(softmax)) {}

  /// The layout at the far end of a chain that leads to the softmax, or away from it. It is empty if a move
  /// splits an axis, or if a mask or a bias meets another layout than the softmax's.
  Layout across(Chain chain, bool leads_to_softmax) const {
    if (leads_to_softmax) std::ranges::reverse(chain);
    const Layout own = regrouped(long_axes(sizes_), sizes_);
    Layout layout = own;
    for (const Link& link : chain) {
      const Node& node = *link.node;
      if (const auto* moves = node.as(transpose_op)) {
        const Layout near = layout;
        for (std::size_t i = 0; i < near.size(); ++i) {
          const auto source = static_cast<std::size_t>(moves->permutation[i]);
          layout[leads_to_softmax ? source : i] = near[leads_to_softmax ? i : source];
        }
      } else if (node.is(reshape_op)) {
        layout = regrouped(flattened(layout), leads_to_softmax ? link.input().shape() : node.types[0].shape);
      } else if (!is_cast(node) && !node.is(multiply_op) && !node.is(divide_op) && layout != own) {
        return {};
      }
      if (layout.empty()) break;
    }
    return layout;
  }

  /// `x` holds the axes `from` in that order. Those that only `to` has are broadcast.
  Value moved(Value x, const Ints& from, const Layout& to) const {
    const Ints wanted = flattened(to);
    Ints permutation, places;
    for (std::int64_t place = 0; place < std::ssize(wanted); ++place) {
      if (!includes(from, wanted[place])) continue;
      permutation.push_back(std::ranges::find(from, wanted[place]) - from.begin());
      places.push_back(place);
    }
    const Value ordered = transpose(reshape(x, items_at(sizes_, from)), permutation);
    Shape shape;
    for (const Ints& merged : to) shape.push_back(element_count(items_at(sizes_, merged)));
    return reshape(broadcast(ordered, items_at(sizes_, wanted), places), shape);
  }

  /// Names an axis that the softmax lacks.
  std::int64_t add(std::int64_t size) {
    sizes_.push_back(size);
    return std::ssize(sizes_) - 1;
  }

 private:
  Layout regrouped(const Ints& axes, const Shape& shape) const {
    Layout layout;
    auto next = axes.begin();
    for (const std::int64_t size : shape) {
      Ints& merged = layout.emplace_back();
      std::int64_t taken = 1;
      for (; taken < size; ++next) taken *= sizes_[merged.emplace_back(*next)];
      if (taken != size) return {};
    }
    return layout;
  }

  Shape sizes_;
};

/// Which of the softmax's axes are which of the attention op's.
struct Roles {
  Ints batch, heads, queries, keys;

  /// `rows` are the axes that neither the keys nor the values have.
  Roles(const Shape& softmax, std::int64_t key_axis, Ints rows, bool has_matrices) : keys{key_axis} {
    std::ranges::sort(rows);
    // Grouped queries stay heads if there is a mask or a bias, which each of them would otherwise repeat.
    queries = has_matrices ? Ints{rows.back()} : rows;
    for (const std::int64_t axis : long_axes(softmax)) {
      if (axis != key_axis && !includes(queries, axis)) (axis == 0 ? batch : heads).push_back(axis);
    }
  }

  Layout by_step(const Ints& steps, std::int64_t width) const { return {batch, steps, heads, {width}}; }

  /// For a mask or a bias that varies along those axes.
  Layout by_head(const Ints& varying, const Ints& rows, const Ints& columns) const {
    const auto unless_shared = [&](const Ints& axes) {
      return std::ranges::any_of(axes, [&](std::int64_t axis) { return includes(varying, axis); }) ? axes
                                                                                                   : Ints{};
    };
    return {unless_shared(batch), unless_shared(heads), rows, columns};
  }
};

/// Attention with the weights as one given operand of the second product.
class Pattern {
 public:
  Pattern(const Node& second, std::size_t operand) : second_(second), weights_on_left_(operand == 0) {
    after_ = chain_from(softmax_op, second.inputs[operand]);
    if (after_.empty()) return;
    softmax_ = after_[0].node;
    after_.erase(after_.begin());
    before_ = chain_from(matmul_op, softmax_->inputs[0]);
    if (before_.empty()) return;
    first_ = before_[0].node;
    before_.erase(before_.begin());
  }

  std::optional<FusedAttention> fused() const {
    if (first_ == nullptr || !has_fitting_types()) return std::nullopt;
    const Shape& shape = softmax_->types[0].shape;
    const Ints& keys = softmax_->as(softmax_op)->axes;
    Arranger axes(shape);
    Layout scores = axes.across(before_, true), weights = axes.across(after_, false);
    if (scores.empty() || weights.empty() || keys.size() != 1) return std::nullopt;

    // From here on the scores and the weights are (stack, rows, keys), and the others (stack, steps, width).
    Matrices query = left_of(*first_), key = flipped(right_of(*first_));
    if (scores[1] == keys) {
      std::swap(query, key);
      std::swap(scores[1], scores[2]);
    }
    const Matrices value = weights_on_left_ ? right_of(second_) : flipped(left_of(second_));
    if (weights_on_left_ ? left_of(second_).transposed : !right_of(second_).transposed)
      std::swap(weights[1], weights[2]);
    Ints rows = scores[1];
    std::erase_if(rows, [&](std::int64_t axis) { return !includes(weights[1], axis); });
    if (scores[2] != keys || weights[2] != keys || rows.empty()) return std::nullopt;

    // The op saves the traffic of the scores, and copies each head, which costs more where heads are wide.
    constexpr std::int64_t most_width_per_step = 4;
    const std::int64_t longest = std::max(first_->types[0].shape[1], first_->types[0].shape[2]);
    if (width_of(query) > most_width_per_step * longest) return std::nullopt;

    Weighting weighting;
    if (!read_weighting(weighting)) return std::nullopt;
    const Roles roles(shape, keys[0], rows, weighting.mask || weighting.bias);
    // The op numbers its weights in this order, and the random bits follow those numbers.
    if (weighting.draw && !std::ranges::is_sorted(joined(roles.batch, roles.heads, roles.queries, keys)))
      return std::nullopt;
    const std::int64_t depth = axes.add(width_of(query)), width = axes.add(width_of(value));
    const auto by_step = [&](const Matrices& x, const Ints& stack, const Ints& held, const Ints& steps,
                             std::int64_t last) {
      const Ints order = x.transposed ? joined(stack, Ints{last}, held) : joined(stack, held, Ints{last});
      return axes.moved(x.value, order, roles.by_step(steps, last));
    };
    const auto by_head = [&](Value x, const Ints& first, const Ints& second) {
      const Ints varying = long_axes(x.shape());
      return axes.moved(x, varying, roles.by_head(varying, first, second));
    };
    Values operands{by_step(query, scores[0], scores[1], roles.queries, depth),
                    by_step(key, scores[0], keys, keys, depth),
                    by_step(value, weights[0], keys, keys, width)};
    if (weighting.factor) operands[0] = operands[0] * convert(weighting.factor, operands[0].dtype());
    if (weighting.mask) operands.push_back(by_head(weighting.mask, keys, roles.queries));
    if (weighting.bias) operands.push_back(by_head(weighting.bias, roles.queries, keys));

    if (weighting.draw) operands.push_back(weighting.draw);

    Layout product{weights[0], weights[1], {width}};
    if (!weights_on_left_) std::swap(product[1], product[2]);
    const Value attended = ir::apply(attention_op, operands, weighting.attributes);
    return FusedAttention{axes.moved(attended, flattened(roles.by_step(roles.queries, width)), product),
                          inner_values(), weighting.broadcasts};
  }

 private:
  Values inner_values() const {
    Values values{first_->result(), softmax_->result()};
    for (const Link& link : joined(before_, after_)) values.push_back(link.node->result());
    return values;
  }

  /// The op has one dtype for its products, and float32 between them. Products of plain matrices are left
  /// alone, since its kernels share their work among threads by rows and heads.
  bool has_fitting_types() const {
    const DType dtype = second_.types[0].dtype;
    const auto is_stack = [&](Value x) { return x.rank() == 3 && x.dtype() == dtype && x.type().size() > 0; };
    const auto is_precise = [&](Value x) { return x.dtype() == dtype || x.dtype() == float32; };
    return std::ranges::all_of(joined(first_->inputs, second_.inputs), is_stack) &&
           std::ranges::all_of(inner_values(), is_precise);
  }

  bool read_weighting(Weighting& weighting) const {
    const auto is_neutral = [](const Link& link) { return is_move(*link.node) || is_cast(*link.node); };
    for (const Link& link : before_) {
      if (!is_neutral(link) && !weighting.add_to_scores(link)) return false;
    }
    const auto takes = [&](const Link& link) { return is_neutral(link) || weighting.add_to_weights(link); };
    return std::ranges::all_of(after_, takes) && (weighting.draw || weighting.attributes.kept_scale == 1);
  }

  const Node& second_;
  bool weights_on_left_;
  const Node *first_ = nullptr, *softmax_ = nullptr;
  Chain before_, after_;  // on either side of the softmax
};

}  // namespace

std::optional<FusedAttention> fuse_attention(const Node& product) {
  const std::optional<FusedAttention> fused = Pattern(product, 0).fused();
  return fused ? fused : Pattern(product, 1).fused();
}

}  // namespace octavo::ir
