#include "engine/xla/gpu/compiler_flags.h"

#include <cmath>
#include <limits>
#include <regex>

#include "base/environment.h"
#include "ir/ops.h"

namespace octavo::xla {
namespace {

/// How many passes all loops make together. A `repeat` or a `while` counts as endless.
double count_passes(const ir::Graph& graph) {
  double passes = 0;
  for (const ir::Node& node : graph.nodes()) {
    if (node.is(ir::repeat_op) || node.is(ir::while_op)) return std::numeric_limits<double>::infinity();
    if (const auto* scan = node.as(ir::scan_op))
      passes += static_cast<double>(scan->length) * (1 + count_passes(*scan->loop.body));
  }
  return passes;
}

/// As if no value shared its memory with another.
std::int64_t count_bytes(const ir::Graph& graph) {
  std::int64_t bytes = 0;
  for (const ir::Node& node : graph.nodes()) {
    for (const ir::Type& type : node.types) bytes += type.bytes();
    if (const ir::LoopAttributes* loop = loop_of(node)) bytes += count_bytes(*loop->body);
  }
  return bytes;
}

/// Octavo's own, and those of XLA_FLAGS.
std::string disabled_passes() {
  // The first has the host work out which row a loop's pass takes, which keeps the loop out of a graph. The
  // second leaves arrays without a layout in plugin 0.11.2.
  const std::string ours = "dynamic-slice-annotator,while-loop-all-reduce-code-motion";
  const std::string users_flags = environment("XLA_FLAGS");
  std::smatch users;
  const std::regex list(R"(--xla_disable_hlo_passes=["']?([^\s"']+))");
  return std::regex_search(users_flags, users, list) ? ours + "," + users.str(1) : ours;
}

CompilerFlags recent_plugins_flags(const ir::Graph& prepared, std::size_t replicas) {
  constexpr double most_unrolled_passes = 4096;
  constexpr std::int64_t most_small_bytes = std::int64_t{2} << 30;
  CompilerFlags flags;
  // Convolutions stay outside the graphs, and often have few kernels between them.
  flags["xla_gpu_graph_min_graph_size"] = "2";

  const double passes = count_passes(prepared);
  if (passes > 0 && passes <= most_unrolled_passes) {
    // CONVOLUTION is left out, because cuDNN fails to record one that this process has not run before.
    flags["xla_gpu_enable_command_buffer"] =
        "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,WHILE";
    flags["xla_gpu_command_buffer_unroll_loops"] = true;
  }
  // A loop of small steps waits only for its kernels, so they run side by side. They then share less memory.
  if (std::isinf(passes) && replicas == 1 && count_bytes(prepared) <= most_small_bytes)
    flags["xla_gpu_command_buffer_scheduling_mode"] = "CONCURRENT";
  return flags;
}

}  // namespace

CompilerFlags gpu_compiler_flags(const ir::Graph& prepared, const Gpu& gpu, std::size_t replicas) {
  CompilerFlags flags;
  if (gpu.has_recent_plugin) {
    flags = recent_plugins_flags(prepared, replicas);
  } else if (!gpu.is_present) {  // an older plugin would try to time kernels all the same
    flags = {{"xla_gpu_autotune_level", "0"}, {"xla_gpu_enable_split_k_autotuning", false}};
  }
  const std::string users_flags = environment("XLA_FLAGS");
  std::erase_if(flags, [&](const auto& flag) { return users_flags.find(flag.first) != std::string::npos; });
  if (gpu.has_recent_plugin) flags["xla_disable_hlo_passes"] = disabled_passes();
  return flags;
}

}  // namespace octavo::xla
