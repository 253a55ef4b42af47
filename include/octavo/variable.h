#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "octavo/tensor.h"

namespace octavo::detail {
class VariableState;
}  // namespace octavo::detail

#pragma GCC visibility push(default)
namespace octavo {

struct VariableOptions {
  std::string name = "variable";
  bool trainable = true;
  /// An optimizer applies it to the value after each update.
  std::function<Tensor(const Tensor&)> constraint{};
};

/// A tensor that can be replaced, and the only mutable state there is. Copies refer to the same variable.
/// It moves to the devices that use it, is mirrored over a strategy's replicas, and stays there between
/// steps.
class Variable {
 public:
  /// No variable at all; see `defined`.
  Variable() = default;
  explicit Variable(const Tensor& initial, const VariableOptions& options = {});
  /// `initialize` runs when the value is first needed, and never if one is assigned before that. This form
  /// may be used while tracing.
  Variable(DType dtype, const Shape& shape, std::function<Tensor()> initialize,
           const VariableOptions& options = {});

  bool defined() const { return state_ != nullptr; }
  const std::string& name() const;
  DType dtype() const;
  const Shape& shape() const;
  bool trainable() const;
  /// A function that asked for `trainable` keeps one trace for each answer.
  void set_trainable(bool trainable) const;

  /// A snapshot, which later assignments do not change.
  Tensor value() const;
  operator Tensor() const { return value(); }

  /// The shape must match; the dtype is converted.
  void assign(const Tensor& value) const;
  void assign_add(const Tensor& amount) const;
  void assign_sub(const Tensor& amount) const;
  /// It grows with each assignment, and with each launch of a function that assigns the variable.
  std::uint64_t assignment_count() const;

  /// Whether both refer to the same variable.
  bool is(const Variable& other) const { return state_ == other.state_; }

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::VariableState> state_;
};

using Variables = std::vector<Variable>;

}  // namespace octavo
#pragma GCC visibility pop
