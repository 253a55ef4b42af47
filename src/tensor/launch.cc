#include "tensor/launch.h"

#include <algorithm>

#include "tensor/index_checks.h"
#include "tensor/random_state.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

std::int64_t first_variable(const Traced& traced) { return traced.arguments + std::ssize(traced.captures); }

/// The variable that a trace's variable stands for in this launch.
const Variable& bound(const Variable& variable) {
  return &Access::state(variable) == &Access::state(traced_random_step()) ? current_random_step() : variable;
}

}  // namespace

engine::CompileOptions compile_options(const Traced& traced, const Replicas& replicas) {
  engine::CompileOptions options{
      .devices = {}, .precision = matmul_precision(), .processes = replicas.processes};
  for (const Device& device : replicas) options.devices.push_back(Access::index(device));
  for (int i = 0; i < std::ssize(traced.written); ++i) {
    options.aliases.push_back(
        {static_cast<int>(first_variable(traced) + traced.written[i]), static_cast<int>(traced.outputs + i)});
  }
  if (traced.arguments == 0) return options;  // it is called because its variables have changed
  for (int i = 0; i < std::ssize(traced.variables); ++i) {
    const Variable& variable = traced.variables[i];
    if (std::ranges::count(traced.written, i) > 0 || is_sharded(variable) || !is_floating(variable.dtype()))
      continue;
    options.constant_parameters.push_back(
        {static_cast<int>(first_variable(traced) + i), &Access::state(variable)});
  }
  return options;
}

bool can_launch_concurrently(const Traced& traced, const Replicas& replicas) {
  const auto is_private = [&](int written) {
    const Variable& variable = traced.variables[written];
    return Access::state(variable).check || variable.is(traced_random_step());
  };
  return is_host(replicas[0]) && replicas.processes == 1 && std::ranges::all_of(traced.written, is_private);
}

Launcher::Launcher(engine::Executable& executable, const Traced& traced, Replicas replicas)
    : executable_(executable),
      traced_(traced),
      replicas_(std::move(replicas)),
      captures_(replicas_.size() * traced.captures.size()),
      variables_(traced.variables) {}

void Launcher::use_own_index_checks() {
  for (Variable& variable : variables_) {
    if (const auto& check = Access::state(variable).check) variable = make_index_check(*check);
  }
}

void Launcher::recycle_outputs() {
  constexpr std::int64_t most_recycled_bytes = 64 << 10;
  if (!is_host(replicas_[0]) || replicas_.size() > 1) return;
  recycled_.resize(traced_.outputs);
  for (std::size_t i = 0; i < recycled_.size(); ++i) {
    const ir::Type& type = traced_.graph->results[i].type();
    if (type.bytes() > most_recycled_bytes) continue;
    for (Tensor& tensor : recycled_[i]) {
      tensor = Access::make({type, {replicas_[0], std::make_shared<engine::HostBuffer>(type.bytes())}});
    }
  }
}

Tensor Launcher::idle_output(std::size_t index) const {
  if (recycled_.empty()) return {};
  for (const Tensor& tensor : recycled_[index]) {
    if (Access::is_sole_reference(tensor) && placement(tensor).buffer.use_count() == 1) return tensor;
  }
  return {};
}

void Launcher::gather_inputs(std::span<const Tensor> arguments) {
  for (std::int64_t r = 0; r < std::ssize(replicas_); ++r) {
    const auto placed = [&](const Tensor& tensor) {
      return buffer_on(replicas_[r], placement(tensor), type_of(tensor));
    };
    for (const Tensor& argument : arguments.subspan(r * traced_.arguments, traced_.arguments))
      inputs_.push_back(placed(argument));
    for (std::size_t i = 0; i < traced_.captures.size(); ++i) {
      engine::BufferPtr& capture = captures_[r * traced_.captures.size() + i];
      if (!capture) capture = placed(traced_.captures[i]);
      inputs_.push_back(capture);
    }
    for (const Variable& variable : variables_)
      inputs_.push_back(Access::state(bound(variable)).on(replicas_, r));
  }
}

/// Makes entry `index` of each replica's part of `buffers` the variable's value.
void Launcher::store(const Variable& variable, const std::vector<engine::BufferPtr>& buffers,
                     std::int64_t index) {
  const std::size_t stride = buffers.size() / replicas_.size();
  for (std::size_t r = 0; r < replicas_.size(); ++r)
    copies_.push_back({replicas_[r], buffers[r * stride + index]});
  Access::state(bound(variable)).replace(copies_, replicas_);
  if (Access::state(variable).check) queue_index_check(variable, copies_);
  copies_.clear();
}

void Launcher::run(std::span<const Tensor> arguments, std::span<Tensor> outputs) {
  // References that lingered would keep the next launch from updating variables in place.
  const auto release = [](Launcher* self) {
    self->inputs_.clear();
    self->results_.clear();
  };
  const std::unique_ptr<Launcher, decltype(release)> released_at_exit(this, release);

  gather_inputs(arguments);
  const std::size_t results_each = traced_.graph->results.size();
  const auto result_for = [&](std::size_t output) -> engine::BufferPtr& {
    return results_[output / traced_.outputs * results_each + output % traced_.outputs];
  };
  results_.resize(replicas_.size() * results_each);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = idle_output(i);
    if (outputs[i].defined()) result_for(i) = placement(outputs[i]).buffer;
  }

  for (const int i : traced_.written) Access::state(bound(variables_[i])).replace({});
  try {
    executable_.run(inputs_, results_);
  } catch (...) {
    for (const int i : traced_.written) store(variables_[i], inputs_, first_variable(traced_) + i);
    throw;
  }
  for (int i = 0; i < std::ssize(traced_.written); ++i) {
    store(variables_[traced_.written[i]], results_, traced_.outputs + i);
  }
  poll_index_checks();

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].defined()) continue;
    const ir::Type& type = traced_.graph->results[i % traced_.outputs].type();
    outputs[i] = Access::make({type, {replicas_[i / traced_.outputs], result_for(i)}});
  }
}

Device choose_device(const Tensors& operands, const Device& otherwise) {
  if (const Device* scoped = scoped_device()) return *scoped;
  for (const Tensor& operand : operands) {
    if (!is_host(operand.device())) return operand.device();
  }
  return otherwise;
}

}  // namespace octavo
