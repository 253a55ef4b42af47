#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/ops.h"

namespace octavo::cpu {

/// One replica's operands for one run of a kernel. They are dense and row-major, with no padding after
/// them and no alignment beyond their element's. Scratch memory is aligned to a cache line.
struct Call {
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch = nullptr;
  int replica = 0;  // among those of this process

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
  /// Set in place of `run` where replicas must move together. It gets one call per running replica.
  std::function<void(std::span<const Call>)> run_together{};
  std::int64_t scratch_bytes = 0;
  std::vector<Overwrite> overwrites{};
};

struct KernelRecord {
  const ir::Op* op;
  Kernel (*make)(const ir::Node&);
  /// Whether it is the kernel for these dtypes and shapes. Without this, it takes any.
  bool (*accepts)(const ir::Node&) = nullptr;
};

/// For kernels that compute, and do so in float32.
bool is_float32(const ir::Node& node);

/// The first kernel that accepts a node, or null if the node is to be fused or decomposed.
const KernelRecord* find_kernel(const ir::Node& node);

// The families, under kernels/.
std::vector<KernelRecord> movement_kernels();
std::vector<KernelRecord> cumulative_kernels();
std::vector<KernelRecord> moments_kernels();
std::vector<KernelRecord> blockwise_kernels();
std::vector<KernelRecord> fft_kernels();
std::vector<KernelRecord> sort_kernels();
std::vector<KernelRecord> collective_kernels();
std::vector<KernelRecord> process_kernels();
std::vector<KernelRecord> matmul_kernels();
std::vector<KernelRecord> conv_kernels();
std::vector<KernelRecord> recurrent_kernels();
std::vector<KernelRecord> attention_kernels();
std::vector<KernelRecord> layer_norm_kernels();
std::vector<KernelRecord> crossentropy_kernels();

}  // namespace octavo::cpu
