#include "octavo/function.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>

#include "base/fail.h"
#include "ir/analysis.h"
#include "ir/passes/expand.h"
#include "tensor/function_state.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

std::atomic<std::uint64_t> trace_generation{0};
std::atomic<MatmulPrecision> chosen_precision{MatmulPrecision::fast};

thread_local const Device* function_device = nullptr;

struct CompilationLog {
  void add(Compilation entry) {
    constexpr std::size_t most_entries = 10'000;
    const std::lock_guard lock(mutex);
    if (entries.size() == most_entries) entries.pop_front();
    entries.push_back(std::move(entry));
  }

  std::mutex mutex;
  std::deque<Compilation> entries;
};

CompilationLog& compilation_log() {
  static CompilationLog log;
  return log;
}

/// The replicas that stay in such a loop would wait for those that have left it.
void refuse_collectives(const ir::Graph& uneven_loop) {
  if (!ir::has_collectives(uneven_loop)) return;
  refuse(
      "a loop's condition or count may differ between replicas, but they exchange values inside it; "
      "combine the condition with all_reduce first");
}

/// Refuses a trace that would leave a mirrored variable with different values on different replicas, or in
/// which they would not all reach a collective.
void require_agreeing_replicas(const Traced& traced, std::vector<bool> argument_varies) {
  argument_varies.resize(traced.graph->parameters.size(), false);
  const std::size_t first_variable = argument_varies.size() - traced.variables.size();
  for (std::size_t i = 0; i < traced.variables.size(); ++i)
    argument_varies[first_variable + i] = is_sharded(traced.variables[i]);
  // Composites such as batch_norm hide sums over the replicas.
  const ir::Body primitives = ir::expand(*traced.graph, [](const ir::Node&) { return false; });
  const std::vector<bool> varies = ir::varies_by_replica(*primitives, argument_varies, refuse_collectives);
  for (std::size_t i = 0; i < traced.written.size(); ++i) {
    const Variable& variable = traced.variables[traced.written[i]];
    if (varies[traced.outputs + i] && !Access::state(variable).check && !is_sharded(variable)) {
      refuse(
          "variable '{}' is mirrored, but each replica would assign it a different value; combine them with "
          "all_reduce first",
          variable.name());
    }
  }
}

}  // namespace

void settings_changed() { ++trace_generation; }
void set_function_device(const Device* device) { function_device = device; }
void set_matmul_precision(MatmulPrecision precision) { chosen_precision = precision; }
MatmulPrecision matmul_precision() { return chosen_precision; }

std::vector<Compilation> compilations() {
  const std::lock_guard lock(compilation_log().mutex);
  return {compilation_log().entries.begin(), compilation_log().entries.end()};
}

namespace detail {

Traced FunctionState::trace(const ir::Types& arguments, int replicas) const {
  const OnHost outside_any_trace;
  Trace trace(replicas);
  return trace.finish(body(trace.add_arguments(arguments)));
}

std::string FunctionState::cause_of(const Compiled& wanted) const {
  const std::lock_guard lock(mutex_);
  if (compiled_.empty()) return "first call";
  const Compiled& last = *compiled_.front();
  const ir::Types &before = last.arguments, &now = wanted.arguments;
  if (before.size() != now.size())
    return fmt::format("{} arguments instead of {}", now.size(), before.size());
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (before[i] != now[i]) {
      return fmt::format("argument {} changed from {} to {}", i, to_string(before[i]), to_string(now[i]));
    }
  }
  if (last.precision != wanted.precision) return "the matmul precision changed";
  if (last.generation != wanted.generation)
    return "a layer was frozen or unfrozen, or a dtype policy or schedule changed";
  return "it runs on other devices, or its arguments are spread over them differently";
}

bool FunctionState::Compiled::is_current() {
  if (generation != trace_generation &&
      std::ranges::all_of(traced.assumptions, [](const auto& holds) { return holds(); })) {
    generation = trace_generation;
  }
  return generation == trace_generation && precision == matmul_precision();
}

void FunctionState::compile(Compiled& entry) const {
  const auto start = std::chrono::steady_clock::now();
  entry.traced = trace(entry.arguments, entry.replicas.total());
  entry.generation = trace_generation;  // read after tracing, which may build and freeze layers
  entry.precision = matmul_precision();
  if (entry.replicas.total() > 1) require_agreeing_replicas(entry.traced, entry.varies);
  entry.executable = Access::engine(entry.replicas[0])
                         .compile(*entry.traced.graph, compile_options(entry.traced, entry.replicas));
  entry.is_concurrent = can_launch_concurrently(entry.traced, entry.replicas);
  const auto is_check = [&](int written) {
    return Access::state(entry.traced.variables[written]).check.has_value();
  };
  if (!std::ranges::all_of(entry.traced.written, is_check)) turns_->has_effects = true;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  compilation_log().add({name, cause_of(entry), elapsed.count()});
}

std::shared_ptr<FunctionState::Compiled> FunctionState::find(const Replicas& replicas,
                                                             std::span<const Tensor> arguments,
                                                             const std::vector<bool>& varies) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(compiled_, [&](const auto& entry) {
    return entry->replicas == replicas && std::ranges::equal(entry->arguments, arguments, {}, {}, type_of) &&
           entry->varies == varies && entry->is_current();
  });
  if (found == compiled_.end()) return nullptr;
  compiled_.splice(compiled_.begin(), compiled_, found);
  return compiled_.front();
}

std::shared_ptr<FunctionState::Compiled> FunctionState::find_or_compile(const Replicas& replicas,
                                                                        std::span<const Tensor> arguments,
                                                                        const std::vector<bool>& varies) {
  const std::span<const Tensor> first = arguments.first(arguments.size() / replicas.size());
  if (auto found = find(replicas, first, varies)) return found;
  // Threads whose shapes are compiled go on meanwhile.
  const std::lock_guard turn(turns_->compiling);
  if (auto found = find(replicas, first, varies)) return found;
  const auto entry = std::make_shared<Compiled>();
  entry->replicas = replicas;
  entry->arguments = types_of(Tensors(first.begin(), first.end()));
  entry->varies = varies;
  compile(*entry);
  const std::lock_guard lock(mutex_);
  if (compiled_.size() == most_traces) compiled_.pop_back();
  return compiled_.emplace_front(entry);
}

void FunctionState::launch(Compiled& compiled, std::span<const Tensor> arguments,
                           std::span<Tensor> outputs) const {
  std::unique_lock turn(turns_->launching, std::defer_lock);
  if (!compiled.is_concurrent) turn.lock();
  const auto make = [&] {
    Launcher launcher(*compiled.executable, compiled.traced, compiled.replicas);
    launcher.recycle_outputs();
    if (compiled.is_concurrent) launcher.use_own_index_checks();
    return launcher;
  };
  Pool<Launcher>::Loan(compiled.launchers, make)->run(arguments, outputs);
}

Tensors FunctionState::run(const Replicas& replicas, std::span<const Tensor> arguments,
                           const std::vector<bool>& varies) {
  const std::shared_ptr<Compiled> compiled = find_or_compile(replicas, arguments, varies);
  Tensors outputs(replicas.size() * compiled->traced.outputs);
  launch(*compiled, arguments, outputs);
  return outputs;
}

Tensor FunctionState::run_for_one_output(const Device& device, std::span<const Tensor> arguments) {
  thread_local Replicas replicas(1);
  replicas[0] = device;
  Tensor output;
  launch(*find_or_compile(replicas, arguments, {}), arguments, {&output, 1});
  return output;
}

FunctionState& FunctionState::derived(const std::string& key, const std::function<Body()>& make) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<FunctionState>& function = derived_[key];
  if (function) return *function;
  function = std::make_unique<FunctionState>(make(), name);
  function->turns_ = turns_;
  function->most_traces = most_traces;
  return *function;
}

AnyFunction::AnyFunction(std::function<Tensors(const Tensors&)> body, std::string name)
    : state_(std::make_shared<FunctionState>(std::move(body), std::move(name))) {}

Tensors AnyFunction::call(const Tensors& arguments) const {
  if (Trace::current() != nullptr) return state_->body(arguments);
  return state_->run({choose_device(arguments, function_device != nullptr ? *function_device : Device())},
                     arguments);
}

void require_argument_count(std::size_t given, std::size_t expected) {
  if (given != expected) refuse("the function takes {} tensors, but was given {}", expected, given);
}

}  // namespace detail
}  // namespace octavo
