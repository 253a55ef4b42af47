#include "octavo/variable.h"

#include <algorithm>

#include "base/fail.h"
#include "octavo/ops.h"
#include "tensor/function_state.h"
#include "tensor/host.h"
#include "tensor/trace.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace detail {

void VariableState::make_whole() {
  if (copies_.empty() && !shards_.empty()) copies_ = {join_shards(shards_, type, shard_holders_)};
  if (!initialize_) return;
  const OnHost untraced;
  const Tensor initial = cast(initialize_(), type.dtype);
  if (initial.shape() != type.shape) {
    refuse("the initializer of '{}' gave shape {}, not {}", options.name, to_string(initial.shape()),
           to_string(type.shape));
  }
  copies_ = {placement(initial)};
  initialize_ = nullptr;
}

engine::BufferPtr VariableState::on(const Replicas& replicas, std::size_t replica) {
  const std::lock_guard lock(mutex_);
  if (is_sharded && replicas.total() > 1) {
    if (shards_.empty() || shard_holders_ != replicas) {
      make_whole();
      shards_ = split_into_shards(copies_.at(0), type, replicas);
      shard_holders_ = replicas;
      copies_.clear();
    }
    return shards_[replica].buffer;
  }
  make_whole();
  const Device& device = replicas[replica];
  const auto found = std::ranges::find(copies_, device, &Placed::device);
  if (found != copies_.end()) return found->buffer;
  copies_.push_back({device, buffer_on(device, copies_.at(0), type)});
  return copies_.back().buffer;
}

Placed VariableState::anywhere() {
  const std::lock_guard lock(mutex_);
  make_whole();
  return copies_.at(0);
}

void VariableState::replace(std::span<const Placed> copies, const Replicas& replicas) {
  const std::lock_guard lock(mutex_);
  initialize_ = nullptr;
  ++assignments;
  const bool are_shards = is_sharded && replicas.total() > 1;
  (are_shards ? copies_ : shards_).clear();
  (are_shards ? shards_ : copies_).assign(copies.begin(), copies.end());
  if (are_shards) shard_holders_ = replicas;
}

VariableState& Access::state(const Variable& variable) {
  if (!variable.defined()) refuse("a default-constructed Variable has no value");
  return *variable.state_;
}

}  // namespace detail

namespace {

/// A variable outlives the call that sets it, so it copies memory that the caller only lent.
void hold(detail::VariableState& state, const Tensor& value) {
  const Tensor kept = is_borrowed(value) ? host_copy(value) : value;
  state.replace({&placement(kept), 1});
}

}  // namespace

Variable::Variable(const Tensor& initial, const VariableOptions& options)
    : Variable(initial.dtype(), initial.shape(), nullptr, options) {
  if (is_traced(initial)) {
    refuse("variable '{}' cannot start from a traced tensor; create it outside the function", options.name);
  }
  hold(*state_, initial);
}

Variable::Variable(DType dtype, const Shape& shape, std::function<Tensor()> initialize,
                   const VariableOptions& options)
    : state_(
          std::make_shared<detail::VariableState>(ir::Type{dtype, shape}, std::move(initialize), options)) {
  element_count(shape);  // refuses an impossible shape now, while the caller is known
}

const std::string& Variable::name() const { return Access::state(*this).options.name; }
DType Variable::dtype() const { return Access::state(*this).type.dtype; }
const Shape& Variable::shape() const { return Access::state(*this).type.shape; }

bool Variable::trainable() const {
  const bool trainable = Access::state(*this).options.trainable;
  if (Trace* trace = Trace::current())
    trace->assume([state = state_, trainable] { return state->options.trainable == trainable; });
  return trainable;
}

void Variable::set_trainable(bool trainable) const {
  if (trainable != this->trainable()) settings_changed();
  state_->options.trainable = trainable;
}

Tensor Variable::value() const {
  if (Trace* trace = Trace::current()) return trace->read(*this);
  detail::VariableState& state = Access::state(*this);
  return Access::make({state.type, state.anywhere()});
}

void Variable::assign(const Tensor& value) const {
  Trace* const trace = Trace::current();
  const Shape expected = Access::state(*this).type_on(trace != nullptr ? trace->replicas() : 1).shape;
  if (value.shape() != expected) {
    refuse("variable '{}' has shape {}, and cannot be assigned {}", name(), to_string(expected),
           to_string(value.shape()));
  }
  const Tensor converted = cast(value, dtype());
  if (trace != nullptr) {
    trace->write(*this, converted);
  } else {
    hold(*state_, converted);
  }
}

std::uint64_t Variable::assignment_count() const { return Access::state(*this).assignments; }

void Variable::assign_add(const Tensor& amount) const { assign(value() + amount); }
void Variable::assign_sub(const Tensor& amount) const { assign(value() - amount); }

}  // namespace octavo
