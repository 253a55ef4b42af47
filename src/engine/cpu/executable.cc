#include "engine/cpu/executable.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "base/pool.h"
#include "engine/cpu/arena.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/passes/constants.h"
#include "engine/cpu/passes/prepare.h"
#include "engine/cpu/program.h"
#include "ir/rewrite.h"

namespace octavo::cpu {
namespace {

using engine::BufferPtr;
using engine::HostBuffer;
using Buffers = std::vector<BufferPtr>;

HostBuffer& on_host(const BufferPtr& buffer) { return static_cast<HostBuffer&>(*buffer); }

/// A prepared graph, with the memory to run it. It serves one call at a time.
class Runner {
 public:
  Runner(ir::Body graph, const std::vector<engine::Alias>& aliases, std::int64_t replicas)
      : result_types_(ir::types_of(graph->results)),
        replaced_parameter_(graph->results.size(), -1),
        replicas_(replicas),
        graph_(std::move(graph)),
        program_(*graph_, aliases, replicas_),
        arena_(replicas_ * replica_bytes()) {
    for (const engine::Alias alias : aliases) replaced_parameter_[alias.result] = alias.parameter;
  }

  /// As Executable::run. Every replica takes `shared` after its own arguments.
  void run(std::span<BufferPtr> arguments, std::span<const BufferPtr> shared, std::span<BufferPtr> results) {
    const std::int64_t argument_count = std::ssize(arguments) / replicas_,
                       result_count = std::ssize(result_types_);
    const Arena::Loan memory(arena_);
    for (int replica = 0; replica < replicas_; ++replica) {
      program_.set_arena(replica, memory.data() + replica * replica_bytes());
      const std::span own = arguments.subspan(replica * argument_count, argument_count);
      for (int i = 0; i < result_count; ++i) {
        const std::int64_t at = replica * result_count + i, bytes = result_types_[i].bytes();
        if (replaced_parameter_[i] >= 0) results[at] = writable(own[replaced_parameter_[i]], bytes);
        if (!results[at]) results[at] = std::make_shared<HostBuffer>(bytes);
        on_host(results[at]).renew();
        program_.set_result(replica, i, on_host(results[at]).data());
      }
      int parameter = 0;
      for (const BufferPtr& buffer : own)
        program_.set_parameter(replica, parameter++, on_host(buffer).data());
      for (const BufferPtr& buffer : shared)
        program_.set_parameter(replica, parameter++, on_host(buffer).data());
    }
    const DenormalsFlushed flushed;
    program_.run();
  }

  std::size_t result_count() const { return result_types_.size(); }

  std::int64_t peak_bytes() const {
    std::int64_t bytes = program_.arena_bytes();
    for (const ir::Value parameter : graph_->parameters) bytes += parameter.type().bytes();
    for (std::size_t i = 0; i < result_types_.size(); ++i) {
      if (replaced_parameter_[i] < 0) bytes += result_types_[i].bytes();
    }
    return bytes;
  }

 private:
  std::int64_t replica_bytes() const { return round_up(program_.arena_bytes(), 64); }

  static BufferPtr writable(BufferPtr& argument, std::int64_t bytes) {
    if (argument.use_count() > 1 || !on_host(argument).owns_memory()) {
      auto copy = std::make_shared<HostBuffer>(bytes);
      std::memcpy(copy->data(), on_host(argument).data(), bytes);
      argument = std::move(copy);
    }
    return argument;
  }

  ir::Types result_types_;
  std::vector<int> replaced_parameter_;
  std::int64_t replicas_;
  ir::Body graph_;
  Program program_;
  Arena arena_;
};

/// What follows from constant parameters, as of their latest contents.
class DerivedConstants {
 public:
  explicit DerivedConstants(const ir::Body& graph)
      : runner_(graph, {}, 1), contents_(graph->parameters.size()) {}

  /// Programs that derive the same from the same sources, as for several batch sizes, share one copy.
  static std::shared_ptr<DerivedConstants> shared(const ir::Body& graph, std::vector<const void*> sources) {
    static std::mutex mutex;
    static auto* const known =
        new std::map<std::pair<std::vector<const void*>, std::string>, std::weak_ptr<DerivedConstants>>;
    const std::lock_guard lock(mutex);
    std::erase_if(*known, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<DerivedConstants>& entry = (*known)[{std::move(sources), to_string(*graph)}];
    std::shared_ptr<DerivedConstants> found = entry.lock();
    if (!found) entry = found = std::make_shared<DerivedConstants>(graph);
    return found;
  }

  /// `places` are its parameters' among the arguments.
  std::shared_ptr<const Buffers> values_for(std::span<const BufferPtr> arguments,
                                            const std::vector<int>& places) {
    const auto contents_at = [&](int place) { return on_host(arguments[place]).contents_id(); };
    const std::lock_guard lock(mutex_);
    if (std::ranges::equal(contents_, places, {}, {}, contents_at)) return values_;
    if (values_.use_count() != 1) values_ = std::make_shared<Buffers>(runner_.result_count());
    std::ranges::fill(contents_, 0);
    Buffers inputs;  // a lasting reference would keep a weight from being updated in place
    for (const int place : places) inputs.push_back(arguments[place]);
    runner_.run(inputs, {}, *values_);
    std::ranges::transform(places, contents_.begin(), contents_at);
    return values_;
  }

 private:
  Runner runner_;
  std::mutex mutex_;
  std::vector<std::uint64_t> contents_;
  std::shared_ptr<Buffers> values_;
};

SplitGraph prepared(const ir::Graph& graph, const engine::CompileOptions& options) {
  std::vector<bool> is_constant(options.constant_parameters.empty() ? 0 : graph.parameters.size());
  for (const engine::ConstantParameter& constant : options.constant_parameters)
    is_constant[constant.parameter] = true;
  const ir::Body alone = prepare(graph, is_constant, options.precision);
  SplitGraph split = is_constant.empty() ? SplitGraph{nullptr, {}, alone} : split_off_constants(*alone);
  if (options.processes == 1) return split;
  split.rest = ir::everywhere(*split.rest, [&](const ir::Graph& level) {
    return span_processes(level, std::ssize(options.devices));
  });
  return split;
}

class CpuExecutable final : public engine::Executable {
 public:
  CpuExecutable(const SplitGraph& split, const engine::CompileOptions& options)
      : graph_(split.rest),
        aliases_(options.aliases),
        replicas_(std::ssize(options.devices)),
        constant_places_(split.parameters) {
    cost_.peak_bytes = borrow_runner()->peak_bytes();
    if (!split.once) return;
    std::vector<const void*> sources;
    for (const int place : constant_places_)
      sources.push_back(
          std::ranges::find(options.constant_parameters, place, &engine::ConstantParameter::parameter)
              ->source);
    constants_ = DerivedConstants::shared(split.once, sources);
  }

  void run(std::span<BufferPtr> arguments, std::span<BufferPtr> results) override {
    if (!constants_) return borrow_runner()->run(arguments, {}, results);
    const std::shared_ptr<const Buffers> derived = constants_->values_for(arguments, constant_places_);
    borrow_runner()->run(arguments, *derived, results);
  }

  engine::Cost cost() const override { return cost_; }

 private:
  /// Threads that run at once share the graph and the derived constants, but not their working memory.
  Pool<Runner>::Loan borrow_runner() {
    return {runners_, [this] { return Runner(graph_, aliases_, replicas_); }};
  }

  ir::Body graph_;
  std::vector<engine::Alias> aliases_;
  std::int64_t replicas_;
  Pool<Runner> runners_;
  engine::Cost cost_;
  std::vector<int> constant_places_;
  std::shared_ptr<DerivedConstants> constants_;
};

}  // namespace

std::unique_ptr<engine::Executable> make_executable(const ir::Graph& graph,
                                                    const engine::CompileOptions& options) {
  return std::make_unique<CpuExecutable>(prepared(graph, options), options);
}

}  // namespace octavo::cpu
