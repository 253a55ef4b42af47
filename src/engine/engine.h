#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/buffer.h"
#include "engine/capabilities.h"
#include "ir/graph.h"
#include "octavo/precision.h"

namespace octavo::engine {

/// A result that replaces a parameter of the same type, and may take over its memory.
struct Alias {
  int parameter = 0;
  int result = 0;
};

/// A parameter that is the same on all replicas, and mostly from run to run too, such as a weight in
/// prediction.
struct ConstantParameter {
  int parameter = 0;
  const void* source = nullptr;  // the same in every program that is given these values
};

struct CompileOptions {
  std::vector<int> devices{0};  // one per replica, in replica order
  std::vector<Alias> aliases{};
  MatmulPrecision precision = MatmulPrecision::fast;
  /// If more than one, every launched process runs as many replicas, and the collectives span them all.
  int processes = 1;
  /// An engine may compute what depends on these alone once, and again only when they change.
  std::vector<ConstantParameter> constant_parameters{};
};

/// What one replica of an executable needs.
struct Cost {
  std::int64_t peak_bytes = 0;                   // arguments, results and temporaries
  std::optional<std::int64_t> bytes_accessed{};  // by XLA's count, which takes a loop's body once
};

class Executable {
 public:
  virtual ~Executable() = default;

  /// Launches every replica, and may return before they finish. Both spans hold replica 0's buffers, then
  /// replica 1's, and so on. An aliased argument is consumed only if the span holds the sole reference to
  /// it; otherwise it is left intact. The caller must not use the span's aliased entries afterwards.
  /// The built-in engine alone may be given a buffer in `results`, and then writes that result there.
  virtual void run(std::span<BufferPtr> arguments, std::span<BufferPtr> results) = 0;

  virtual Cost cost() const = 0;
};

struct DeviceDescription {
  std::string type;               // "CPU", "XLA_CPU", "GPU" or "TPU"
  std::string model;              // such as "TPU v5 lite"
  std::int64_t memory_bytes = 0;  // 0 if unknown
};

/// Compiles whole graphs and runs them. Engines live until the process ends.
class Engine {
 public:
  virtual ~Engine() = default;

  /// As `--device` spells it: "cpu", "xla-cpu", "gpu" or "tpu".
  virtual std::string name() const = 0;
  virtual Capabilities capabilities() const = 0;
  virtual bool is_remote() const { return false; }
  virtual const std::vector<DeviceDescription>& devices() const = 0;

  /// May return before the copy is done, and keeps `data` alive for as long as it needs it.
  virtual BufferPtr upload(const HostBufferPtr& data, const ir::Type& type, int device) = 0;
  /// Waits for the buffer, and gives its elements in row-major order.
  virtual HostBufferPtr download(const BufferPtr& buffer, const ir::Type& type) = 0;

  virtual std::unique_ptr<Executable> compile(const ir::Graph& graph, const CompileOptions& options) = 0;
};

}  // namespace octavo::engine
