#include "octavo/einsum.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/ops.h"
#include "tensor/ops/promotion.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

using Labels = std::string;  // a character for each axis

/// For the axes that "..." stands for, which line up from the last.
constexpr std::string_view unnamed_labels = "0123456789";

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are in `others`, or that are not.
Labels filtered(Labels labels, const Labels& others, bool inside) {
  std::erase_if(labels, [&](char label) { return has(others, label) != inside; });
  return labels;
}

/// `unnamed` is how many axes "..." stands for.
Labels spelled_out(std::string term, std::int64_t unnamed) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  for (const char label : term) {
    if (std::isalpha(static_cast<unsigned char>(label)) == 0) refuse("'{}' cannot name an axis", label);
    if (std::ranges::count(term, label) > 1) refuse("a term that repeats '{}' is not supported", label);
  }
  if (dots == std::string::npos) return term;
  if (unnamed < 0 || unnamed > std::ssize(unnamed_labels)) refuse("'...' cannot stand for {} axes", unnamed);
  return term.insert(dots, unnamed_labels.substr(unnamed_labels.size() - unnamed));
}

struct Equation {
  Equation(std::string text, const Tensors& operands) {
    std::erase(text, ' ');
    const std::size_t arrow = std::min(text.find("->"), text.size());
    if (operands.empty() || std::count(text.data(), text.data() + arrow, ',') + 1 != std::ssize(operands))
      refuse("it was given {} operand(s)", operands.size());
    std::size_t start = 0;
    for (const Tensor& operand : operands) {
      const std::size_t end = std::min(text.find(',', start), arrow);
      const std::string term = text.substr(start, end - start);
      start = end + 1;
      inputs.push_back(spelled_out(term, operand.rank() - std::ssize(term) + 3));
      if (std::ssize(inputs.back()) != operand.rank())
        refuse("'{}' does not fit shape {}", term, to_string(operand.shape()));
      note_sizes(inputs.back(), operand.shape());
    }
    const auto unnamed =
        std::ranges::count_if(unnamed_labels, [&](char label) { return sizes.contains(label); });
    output = spelled_out(arrow < text.size() ? text.substr(arrow + 2) : implied_output(), unnamed);
    for (const char label : output) {
      if (!sizes.contains(label)) refuse("no operand has an axis '{}'", label);
    }
  }

  void note_sizes(const Labels& labels, const Shape& shape) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      std::int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      if (size != 1 && shape[axis] != 1 && size != shape[axis])
        refuse("axis '{}' has both size {} and size {}", labels[axis], size, shape[axis]);
      if (shape[axis] != 1) size = shape[axis];
    }
  }

  /// The letters that appear once, in alphabetical order.
  std::string implied_output() const {
    std::string term = "...";
    for (const auto& entry : sizes) {
      const auto uses = std::ranges::count_if(inputs, [&](const Labels& in) { return has(in, entry.first); });
      if (uses == 1 && std::isalpha(entry.first) != 0) term += entry.first;
    }
    return term;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes.at(label));
    return shape;
  }

  std::vector<Labels> inputs;
  Labels output;
  std::map<char, std::int64_t> sizes;
};

struct Term {
  ir::Value value;
  Labels labels;

  Ints axes_of(const Labels& wanted) const {
    Ints axes;
    for (const char label : wanted) axes.push_back(static_cast<std::int64_t>(labels.find(label)));
    return axes;
  }
  ir::Value ordered(const Labels& order) const { return ir::transpose(value, axes_of(order)); }
  Term summed_to(const Labels& kept) const {
    const Ints dropped = axes_of(filtered(labels, kept, false));
    return {dropped.empty() ? value : ir::sum(value, dropped), filtered(labels, kept, true)};
  }
};

/// One matrix product, of stacks where both terms have axes that are `kept`.
Term contract(const Equation& equation, Term a, Term b, const Labels& kept) {
  a = a.summed_to(kept + b.labels);
  b = b.summed_to(kept + a.labels);
  const Labels shared = filtered(a.labels, b.labels, true);
  const Labels stack = filtered(shared, kept, true), depth = filtered(shared, kept, false);
  const Labels rows = filtered(a.labels, shared, false), columns = filtered(b.labels, shared, false);
  const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
    Shape shape{element_count(equation.shape_of(first)), element_count(equation.shape_of(second))};
    if (!stack.empty()) shape.insert(shape.begin(), element_count(equation.shape_of(stack)));
    return ir::reshape(term.ordered(stack + first + second), shape);
  };
  // Each side keeps its last axis last, so that reordering it moves whole rows, if anything.
  const bool flip_a = !rows.empty() && a.labels.back() == rows.back();
  const bool flip_b = !depth.empty() && has(depth, b.labels.back());
  const ir::Value left = flip_a ? matrices(a, depth, rows) : matrices(a, rows, depth);
  const ir::Value right = flip_b ? matrices(b, columns, depth) : matrices(b, depth, columns);
  const Labels labels = stack + rows + columns;
  const ir::Value product = Trace::current()->attentions.notice(ir::matmul(left, right, flip_a, flip_b));
  return {ir::reshape(product, equation.shape_of(labels)), labels};
}

}  // namespace

Tensor einsum(const std::string& equation, const Tensors& operands) {
  const Equation parsed =
      concerning("einsum '" + equation + "'", [&] { return Equation(equation, operands); });
  const DType dtype = common_dtype(operands, int32);
  return staged([&](Trace& trace) {
    const auto term = [&](std::size_t i) {
      const ir::Value value = trace.value_of(as_float(cast(operands[i], dtype)));
      return Term{ir::broadcast_to(value, parsed.shape_of(parsed.inputs[i])), parsed.inputs[i]};
    };
    Term product = term(0);
    for (std::size_t i = 1; i < operands.size(); ++i) {
      Labels kept = parsed.output;
      for (std::size_t later = i + 1; later < operands.size(); ++later) kept += parsed.inputs[later];
      product = contract(parsed, product, term(i), kept);
    }
    return Tensors{cast(trace.wrap(product.summed_to(parsed.output).ordered(parsed.output)), dtype)};
  })[0];
}

}  // namespace octavo
