#pragma once

// What the public handles hold, and the library's way in.

#include <functional>
#include <mutex>
#include <optional>

#include "engine/engine.h"
#include "octavo/function.h"
#include "octavo/tensor.h"
#include "octavo/variable.h"

namespace octavo::detail {

struct Placed {
  Device device;
  engine::BufferPtr buffer;
};

struct TensorState {
  ir::Type type;
  Placed placed{};          // for a concrete tensor
  std::uint64_t trace = 0;  // for a traced one: its trace's id, and its value there
  ir::Value value{};
  std::optional<double> number{};  // for a scalar made from a C++ number
  Tensor mask{};                   // see `with_mask`
};

class VariableState;

struct Access {
  static const TensorState& state(const Tensor& tensor);
  static VariableState& state(const Variable& variable);
  static FunctionState& state(const AnyFunction& function) { return *function.state_; }
  static Tensor make(TensorState state);
  static bool is_sole_reference(const Tensor& tensor) { return tensor.state_.use_count() == 1; }
  static Device device(engine::Engine& engine, int index);
  static engine::Engine& engine(const Device& device) { return *device.engine_; }
  static int index(const Device& device) { return device.index_; }
};

}  // namespace octavo::detail

namespace octavo {

using detail::Access;

inline const ir::Type& type_of(const Tensor& tensor) { return Access::state(tensor).type; }
ir::Types types_of(const Tensors& tensors);
inline bool is_traced(const Tensor& tensor) { return Access::state(tensor).trace != 0; }
/// Refuses strings.
void require_numbers(const ir::Type& type);
bool is_host(const Device& device);

/// The device of the innermost DeviceScope on this thread, if any.
const Device* scoped_device();

/// Where a concrete tensor's elements are. Refuses a traced one.
const detail::Placed& placement(const Tensor& tensor);
/// The same elements on `device`: the buffer itself if it can serve there, else a copy.
engine::BufferPtr buffer_on(const Device& device, const detail::Placed& placed, const ir::Type& type);

}  // namespace octavo
