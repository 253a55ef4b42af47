#pragma once

#include <atomic>
#include <list>

#include "base/pool.h"
#include "tensor/launch.h"

namespace octavo {

/// Has every function check what its traces assumed before it runs one again.
void settings_changed();

/// Where this thread's functions run if nothing else places them: a strategy's scope sets it. Null is the
/// host.
void set_function_device(const Device* device);

namespace detail {

/// A function's body and its compiled traces.
class FunctionState {
 public:
  using Body = std::function<Tensors(const Tensors&)>;

  FunctionState(Body its_body, std::string its_name) : body(std::move(its_body)), name(std::move(its_name)) {}

  /// Traces without compiling.
  Traced trace(const ir::Types& arguments, int replicas) const;

  /// `arguments` and the outputs are replica 0's, then replica 1's, and so on. `varies` says for each
  /// argument whether the replicas' values may differ, and may be empty if no variable is written.
  Tensors run(const Replicas& replicas, std::span<const Tensor> arguments,
              const std::vector<bool>& varies = {});
  /// The same for one replica and one output, without building a list.
  Tensor run_for_one_output(const Device& device, std::span<const Tensor> arguments);

  /// A function built around this one, such as its loop over several steps. `make` runs once per key.
  FunctionState& derived(const std::string& key, const std::function<Body()>& make);

  /// Whether a compiled trace of it, or of a function derived from it, writes more than its index checks.
  bool has_effects() const { return turns_->has_effects; }

  const Body body;
  const std::string name;
  std::size_t most_traces = 32;  // that stay compiled; functions that are derived later keep as many
  std::int64_t loop_slots = 0;   // how many batches its loop over several steps is compiled to hold
  Variable next_slot;            // of those batches, when each takes a launch of its own
  std::atomic<bool> needs_exact_rows = false;  // set once it has thrown NeedsExactRows

 private:
  struct Compiled {
    bool is_current();

    Replicas replicas;
    ir::Types arguments;
    std::vector<bool> varies;
    std::uint64_t generation = 0;  // of the settings for which its assumptions were last checked
    MatmulPrecision precision{};
    Traced traced;
    std::unique_ptr<engine::Executable> executable;
    bool is_concurrent = false;
    Pool<Launcher> launchers;
  };
  /// A function shares these with those derived from it, which have the same body and variables.
  struct Turns {
    std::mutex compiling, launching;
    std::atomic<bool> has_effects = false;
  };

  std::shared_ptr<Compiled> find(const Replicas& replicas, std::span<const Tensor> arguments,
                                 const std::vector<bool>& varies);
  std::shared_ptr<Compiled> find_or_compile(const Replicas& replicas, std::span<const Tensor> arguments,
                                            const std::vector<bool>& varies);
  void compile(Compiled& entry) const;
  std::string cause_of(const Compiled& wanted) const;
  void launch(Compiled& compiled, std::span<const Tensor> arguments, std::span<Tensor> outputs) const;

  std::shared_ptr<Turns> turns_ = std::make_shared<Turns>();
  mutable std::mutex mutex_;                       // for the rest
  std::list<std::shared_ptr<Compiled>> compiled_;  // most recently used first
  std::map<std::string, std::unique_ptr<FunctionState>> derived_;
};

}  // namespace detail
}  // namespace octavo
