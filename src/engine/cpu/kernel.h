#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace octavo::cpu {

/// One replica's operands for one run of a kernel. They are dense and row-major, with no padding after
/// them and no alignment beyond their element's. Scratch memory is aligned to a cache line.
struct Call {
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch = nullptr;

  template <class T = float>
  const T* in(std::size_t index) const {
    return reinterpret_cast<const T*>(inputs[index]);
  }
  template <class T = float>
  T* out(std::size_t index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }
};

/// An output that may be written over an input of the same size.
struct Overwrite {
  int input = 0;
  int output = 0;
  bool operator==(const Overwrite&) const = default;
};

/// A node made ready to run: all planning is done, and running allocates nothing.
struct Kernel {
  std::function<void(const Call&)> run{};
  /// Set in place of `run` where replicas must move together. It gets one call per replica.
  std::function<void(std::span<const Call>)> run_together{};
  std::int64_t scratch_bytes = 0;
  std::vector<Overwrite> overwrites{};
};

struct KernelRecord {
  std::string_view op;
  std::function<Kernel(const ir::Node&)> make;
};

/// The kernel for a node, or null if it is fused or decomposed. Floating-point operands are float32.
const KernelRecord* find_kernel(const ir::Node& node);

// The families, under kernels/.
std::vector<KernelRecord> movement_kernels();
std::vector<KernelRecord> collective_kernels();
std::vector<KernelRecord> process_kernels();
std::vector<KernelRecord> product_kernels();
std::vector<KernelRecord> window_kernels();
std::vector<KernelRecord> recurrent_kernels();
std::vector<KernelRecord> attention_kernels();

}  // namespace octavo::cpu
