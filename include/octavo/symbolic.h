#pragma once

// Operations on symbols, so that `a * 2.0 + tanh(a)` wires part of a functional model. Each becomes a node of
// keras.ops, and takes the arguments of its namesake in ops.h. A number or a Tensor among the operands is
// saved in the model as a constant. An operation that would mix a batch's rows, or move its axis, is refused.

#include <concepts>
#include <string>
#include <variant>
#include <vector>

#include "octavo/layer.h"

#pragma GCC visibility push(default)
namespace octavo {

using SymbolOrTensor = std::variant<Symbol, Tensor>;

/// Any supported operation, by the names of its class and options in Keras:
/// `apply_operation("Cumsum", {x}, {{"axis", 1}})`.
Symbols apply_operation(const std::string& class_name, const std::vector<SymbolOrTensor>& operands,
                        const Config::Object& options = {});

namespace detail {
template <class... Operands>
concept AnySymbol = (std::derived_from<Operands, Symbol> || ...) &&
                    (std::convertible_to<Operands, SymbolOrTensor> && ...);
}  // namespace detail

template <class A, detail::AnySymbol<A> B>
Symbol operator+(const A& a, const B& b) {
  return apply_operation("Add", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator-(const A& a, const B& b) {
  return apply_operation("Subtract", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator*(const A& a, const B& b) {
  return apply_operation("Multiply", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator/(const A& a, const B& b) {
  return apply_operation("TrueDivide", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator<(const A& a, const B& b) {
  return apply_operation("Less", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator<=(const A& a, const B& b) {
  return apply_operation("LessEqual", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator>(const A& a, const B& b) {
  return apply_operation("Greater", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol operator>=(const A& a, const B& b) {
  return apply_operation("GreaterEqual", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol equal(const A& a, const B& b) {
  return apply_operation("Equal", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol not_equal(const A& a, const B& b) {
  return apply_operation("NotEqual", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol logical_and(const A& a, const B& b) {
  return apply_operation("LogicalAnd", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol logical_or(const A& a, const B& b) {
  return apply_operation("LogicalOr", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol power(const A& a, const B& b) {
  return apply_operation("Power", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol maximum(const A& a, const B& b) {
  return apply_operation("Maximum", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol minimum(const A& a, const B& b) {
  return apply_operation("Minimum", {a, b})[0];
}
template <class A, detail::AnySymbol<A> B>
Symbol matmul(const A& a, const B& b) {
  return apply_operation("Matmul", {a, b})[0];
}
template <class Condition, class A, detail::AnySymbol<Condition, A> B>
Symbol where(const Condition& condition, const A& if_true, const B& if_false) {
  return apply_operation("Where", {condition, if_true, if_false})[0];
}

Symbol operator-(const Symbol& x);
Symbol logical_not(const Symbol& x);
Symbol abs(const Symbol& x);
Symbol square(const Symbol& x);
Symbol sqrt(const Symbol& x);
Symbol rsqrt(const Symbol& x);
Symbol exp(const Symbol& x);
Symbol log(const Symbol& x);
Symbol log1p(const Symbol& x);
Symbol sin(const Symbol& x);
Symbol cos(const Symbol& x);
Symbol tanh(const Symbol& x);
Symbol sigmoid(const Symbol& x);
Symbol relu(const Symbol& x);
Symbol silu(const Symbol& x);
Symbol softplus(const Symbol& x);
Symbol stop_gradient(const Symbol& x);
Symbol gelu(const Symbol& x, bool approximate = false);
Symbol cast(const Symbol& x, DType dtype);
Symbol clip(const Symbol& x, double low, double high);

Symbol sum(const Symbol& x, const Axes& axes, bool keepdims = false);
Symbol mean(const Symbol& x, const Axes& axes, bool keepdims = false);
Symbol max(const Symbol& x, const Axes& axes, bool keepdims = false);
Symbol min(const Symbol& x, const Axes& axes, bool keepdims = false);
Symbol argmax(const Symbol& x, std::int64_t axis = -1);
Symbol softmax(const Symbol& x, std::int64_t axis = -1);
Symbol log_softmax(const Symbol& x, std::int64_t axis = -1);
Symbol einsum(const std::string& equation, const Symbols& operands);

/// The first size must be -1.
Symbol reshape(const Symbol& x, const Shape& shape);
Symbol transpose(const Symbol& x, const Axes& axes);
Symbol expand_dims(const Symbol& x, std::int64_t axis);
Symbol squeeze(const Symbol& x, std::int64_t axis);
Symbol flip(const Symbol& x, std::int64_t axis);
Symbol concatenate(const Symbols& parts, std::int64_t axis);
Symbol stack(const Symbols& parts, std::int64_t axis);
Symbols split(const Symbol& x, std::int64_t parts, std::int64_t axis);
Symbol take(const Symbol& x, const Tensor& indices, std::int64_t axis);
Symbol one_hot(const Symbol& indices, std::int64_t classes, DType dtype = float32);
Symbol slice(const Symbol& x, std::int64_t axis, std::int64_t start, std::int64_t stop,
             std::int64_t step = 1);

}  // namespace octavo
#pragma GCC visibility pop
