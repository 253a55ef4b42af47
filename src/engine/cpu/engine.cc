#include "engine/cpu/engine.h"

#include <hwy/targets.h>

#include "engine/cpu/executable.h"

namespace octavo::cpu {
namespace {

using engine::BufferPtr;
using engine::HostBuffer;
using engine::HostBufferPtr;

class CpuEngine final : public engine::Engine {
 public:
  std::string name() const override { return "cpu"; }
  engine::Capabilities capabilities() const override { return engine::built_in_capabilities; }
  const std::vector<engine::DeviceDescription>& devices() const override { return devices_; }

  BufferPtr upload(const HostBufferPtr& data, const ir::Type&, int) override { return data; }
  HostBufferPtr download(const BufferPtr& buffer, const ir::Type&) override {
    return std::static_pointer_cast<HostBuffer>(buffer);
  }

  std::unique_ptr<engine::Executable> compile(const ir::Graph& graph,
                                              const engine::CompileOptions& options) override {
    return make_executable(graph, options);
  }

 private:
  static std::string best_instruction_set() {
    return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
  }

  std::vector<engine::DeviceDescription> devices_{
      {"CPU", "built-in engine, " + best_instruction_set(), engine::host_memory_bytes()}};
};

}  // namespace

engine::Engine& engine() {
  static auto* const instance = new CpuEngine;
  return *instance;
}

}  // namespace octavo::cpu
