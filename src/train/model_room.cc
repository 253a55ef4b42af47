#include "train/model_room.h"

#include "keras/json.h"
#include "nn/network.h"
#include "nn/traced/recording.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

std::int64_t saved_bytes(const Model& model) {
  // For the configuration and HDF5's groups.
  constexpr std::int64_t for_the_file = 32 << 10, for_a_variable = 4 << 10;
  std::int64_t bytes = for_the_file + std::ssize(to_json(Network::of(model).preprocessing));
  const Optimizer optimizer = model.optimizer();
  Variables slots = optimizer.variables(model.trainable_variables());
  if (optimizer.has_dynamic_scale()) slots = joined(slots, slots);  // see write_weights
  if (const auto& recording = Network::of(model).recording) {
    bytes += std::ssize(to_json(recording->traced));
    for (const SavedWeight& other : recording->state) slots.push_back(other.variable);
  }
  for (const Variable& variable : joined(model.weights(), slots))
    bytes += for_a_variable + Access::state(variable).type.bytes();
  return bytes;
}

/// An archive's weights are first written to a file of their own beside it.
int copies_for(const std::filesystem::path& target) { return target.extension() == ".keras" ? 2 : 1; }

}  // namespace

ModelRoom::ModelRoom(const Model& model, const std::filesystem::path& target)
    : ReservedRoom(target, saved_bytes(model), copies_for(target)) {}

}  // namespace octavo
