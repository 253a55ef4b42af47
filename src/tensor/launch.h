#pragma once

#include <array>
#include <span>

#include "tensor/replicas.h"
#include "tensor/trace.h"

namespace octavo {

/// Which devices compile the trace, which of its results replace variables, and at what precision.
engine::CompileOptions compile_options(const Traced& traced, const Replicas& replicas);

/// Whether threads may launch the trace at the same time, each with a Launcher that has its own index checks.
bool can_launch_concurrently(const Traced& traced, const Replicas& replicas);

/// Runs a compiled trace, which must outlive it, for one thread at a time. On the built-in engine, a call
/// after the first allocates nothing if its outputs are small.
class Launcher {
 public:
  Launcher(engine::Executable& executable, const Traced& traced, Replicas replicas);

  /// `arguments` and `outputs` are replica 0's, then replica 1's, and so on. Written variables are donated,
  /// and hold their new values afterwards.
  void run(std::span<const Tensor> arguments, std::span<Tensor> outputs);

  /// Makes it write small outputs into memory that the caller has finished with.
  void recycle_outputs();
  /// Makes it check indices apart from the trace's other launchers, so that an error reaches the right
  /// caller.
  void use_own_index_checks();

 private:
  void gather_inputs(std::span<const Tensor> arguments);
  void store(const Variable& variable, const std::vector<engine::BufferPtr>& buffers, std::int64_t index);
  Tensor idle_output(std::size_t index) const;

  engine::Executable& executable_;
  const Traced& traced_;
  Replicas replicas_;
  std::vector<engine::BufferPtr> captures_;  // uploaded once for each replica
  Variables variables_;                      // that stand for the trace's
  std::vector<engine::BufferPtr> inputs_, results_;
  std::vector<detail::Placed> copies_;
  // Two for each output, because a caller often holds the last result while it asks for the next.
  std::vector<std::array<Tensor, 2>> recycled_;
};

/// Where something runs that no strategy places: see DeviceScope.
Device choose_device(const Tensors& operands, const Device& otherwise = {});

}  // namespace octavo
