#pragma once

#include <vector>

#include "engine/cpu/memory_plan.h"

namespace octavo::cpu {

/// A scheduled graph with planned memory. The caller gives each replica its addresses, then runs them all.
class Program {
 public:
  /// `graph` must be prepared, and must outlive the program.
  Program(const ir::Graph& graph, const std::vector<engine::Alias>& aliases, std::int64_t replicas);

  std::int64_t arena_bytes() const { return plan_.arena_bytes; }

  /// Whether a result is written only after the parameter's last read, so that they could share memory.
  bool writes_after_reading(int parameter, int result) const;

  void set_arena(int replica, std::byte* address) { frames_[replica].arena = address; }
  void set_parameter(int replica, int index, std::byte* address) {
    frames_[replica].parameters[index] = address;
  }
  /// An aliased result must be given its parameter's address.
  void set_result(int replica, int index, std::byte* address) { frames_[replica].results[index] = address; }

  void run() { run(all_replicas_); }
  /// Runs only these replicas, which must be all of them if the graph has collectives.
  void run(std::span<const int> replicas);
  /// Runs one replica of a graph without loops or collectives. Other threads may run the others meanwhile.
  void run_apart(int replica);

 private:
  struct Frame {
    std::byte* address(Location location) const;

    std::vector<std::byte*> parameters, results;
    std::byte* arena = nullptr;
    std::vector<std::byte*> operands;  // of the running step
  };

  void copy(const std::vector<ResultCopy>& copies, std::span<const int> replicas) const;
  Call call_of(std::size_t index, int replica);
  void run_step(std::size_t index, std::span<const int> replicas);

  std::vector<Step> steps_;
  MemoryPlan plan_;
  std::vector<std::vector<Location>> operands_;  // each step's inputs, then its outputs
  std::vector<Frame> frames_;
  std::vector<int> all_replicas_;
  std::vector<Call> calls_;
};

}  // namespace octavo::cpu
