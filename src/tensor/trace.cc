#include "tensor/trace.h"

#include <atomic>
#include <utility>

#include "base/fail.h"
#include "ir/build.h"
#include "tensor/random_state.h"
#include "tensor/row_tracking.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

thread_local Trace* innermost = nullptr;
std::atomic<std::uint64_t> last_id{0};

}  // namespace

Trace::Trace(int replicas, bool inlines_numbers)
    : outer_(std::exchange(innermost, this)),
      id_(++last_id),
      replicas_(outer_ != nullptr ? outer_->replicas_ : replicas),
      inlines_numbers_(inlines_numbers) {
  if (outer_ == nullptr) return;
  rows = outer_->rows;
  row_tracker = tracker_inside(outer_->row_tracker, *this);
  infers_shapes = outer_->infers_shapes;
  graph_->scope = outer_->graph_->scope;
}

Trace::~Trace() { innermost = outer_; }

Trace* Trace::current() { return innermost; }

Tensors Trace::add_arguments(const ir::Types& types) {
  for (const ir::Type& type : types) require_numbers(type);
  const ir::Values added = graph_->add_parameters(types);
  arguments_ = joined(arguments_, added);
  return wrap(added);
}

Tensor Trace::wrap(ir::Value value) const {
  return Access::make({.type = value.type(), .trace = id_, .value = value});
}

Tensors Trace::wrap(const ir::Values& values) const {
  Tensors tensors;
  for (const ir::Value value : values) tensors.push_back(wrap(value));
  return tensors;
}

bool Trace::encloses(std::uint64_t trace) const {
  return id_ == trace || (outer_ != nullptr && outer_->encloses(trace));
}

ir::Value Trace::value_of(const Tensor& tensor) {
  const detail::TensorState& state = Access::state(tensor);
  if (state.trace == id_) return state.value;
  if (state.trace != 0 && !encloses(state.trace)) {
    refuse("this {} was made while tracing another function or loop; return it from there instead",
           to_string(state.type));
  }
  ir::Value& value = outside_values_[&state];
  if (value) return value;
  if (state.number && inlines_numbers_) {
    inlined_.push_back(tensor);
    return value = ir::full(*graph_, state.type, *state.number);
  }
  require_numbers(state.type);
  captures_.push_back(tensor);
  value = capture_parameters_.emplace_back(graph_->add_parameter(state.type));
  if (row_tracker) row_tracker->analysis.declare(value, row_facts(tensor));
  return value;
}

ir::Values Trace::values_of(const Tensors& tensors) {
  ir::Values values;
  for (const Tensor& tensor : tensors) values.push_back(value_of(tensor));
  return values;
}

Trace::VariableUse& Trace::use(const Variable& variable) {
  const detail::VariableState& state = Access::state(variable);
  const auto [entry, is_new] = variable_indices_.try_emplace(&state, variables_.size());
  if (is_new) variables_.push_back({variable, {graph_->add_parameter(state.type_on(replicas_))}});
  return variables_[entry->second];
}

Variable Trace::add_local(ir::Value initial) {
  Variable variable(initial.dtype(), initial.shape(), nullptr);
  variable_indices_.emplace(&Access::state(variable), variables_.size());
  variables_.push_back({variable, {initial}, true});
  return variable;
}

Tensor Trace::read(const Variable& variable) { return wrap(use(variable).history.back()); }

void Trace::write(const Variable& variable, const Tensor& value) {
  const ir::Value assigned = ir::stop_gradient(value_of(value));
  use(variable).history.push_back(assigned);
}

std::uint32_t Trace::next_random_site() {
  drew_random_ = true;
  return outermost().random_sites_++;
}

Tensor Trace::draw_with_seed(const void* owner, std::int64_t seed, const std::function<Tensor()>& draw) {
  // The top bit keeps these apart from the other sites, and the low ones leave room to count.
  const std::uint32_t first = static_cast<std::uint32_t>(seed) << 8 | 1U << 31;
  Trace& outer = outermost();
  std::uint32_t& next = outer.seeded_sites_.try_emplace(owner, first).first->second;
  std::swap(outer.random_sites_, next);
  Tensor drawn = draw();
  std::swap(outer.random_sites_, next);
  return drawn;
}

Traced Trace::finish(const Tensors& outputs) {
  if (drew_random_) advance_random_step();
  graph_->results = values_of(outputs);
  graph_->parameters = joined(arguments_, capture_parameters_);
  Traced traced{graph_, std::ssize(arguments_), captures_, {}, {}, std::ssize(outputs), assumptions_};
  for (const VariableUse& used : variables_) {
    if (used.is_local) continue;
    if (used.history.size() > 1) {
      traced.written.push_back(static_cast<int>(traced.variables.size()));
      graph_->results.push_back(used.history.back());
    }
    traced.variables.push_back(used.variable);
    graph_->parameters.push_back(used.history.front());
  }
  attentions.choose(graph_->results);
  return traced;
}

OnHost::OnHost() : suspended_(std::exchange(innermost, nullptr)) {}
OnHost::~OnHost() { innermost = suspended_; }

NameScope::NameScope(const std::string& name) {
  if (trace_ == nullptr) return;
  outer_ = trace_->graph().scope;
  trace_->graph().scope = outer_.empty() || name.empty() ? outer_ + name : outer_ + "/" + name;
}

NameScope::~NameScope() {
  if (trace_ != nullptr) trace_->graph().scope = outer_;
}

}  // namespace octavo
