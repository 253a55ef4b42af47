#pragma once

// A model's variables in a weights file.

#include <filesystem>
#include <functional>

#include "keras/hdf5_file.h"
#include "keras/legacy/hard_sigmoid.h"
#include "keras/legacy/version.h"
#include "octavo/model.h"

namespace octavo {

inline constexpr const char* written_keras_version = "3.15.0";

/// The Keras whose layout the model is saved in: that of its source, if that could not read the present one.
Config keras_version_for(const Model& model);

/// In Keras 3's layout, with the optimizer's state if the model is compiled and no weight is rescaled. Writes
/// straight to `path`.
void write_weights(const Model& model, const std::filesystem::path& path,
                   const std::vector<legacy::Rescaling>& rescalings = {});

/// Values that have been read, and are not assigned until all have been.
struct LoadedValues {
  Variables variables;
  Tensors values;

  void assign() const;
};

/// The array that a variable's value comes from.
struct WeightSource {
  std::string path;
  Variable variable;
  Shape shape;                                     // that the array must have
  std::function<Tensor(const Tensor&)> convert{};  // null if it is stored as it is used
};

/// As opposed to a group, or to the state of a metric or an optimizer.
bool is_layer_weight(const std::string& path);

/// How a file's weights are ordered, as far as its config shows.
struct WeightOrder {
  legacy::Version version;
  /// They follow the order in which the model's own file lists its layers, and not the one that the wiring
  /// gives.
  bool as_listed = false;
};

/// Every shape is checked before the first weight is read. All that do not fit are refused at once.
LoadedValues read_layer_weights(const Hdf5Reader& file, const Model& model, const WeightOrder& order);

/// For the model's optimizer, which is built if the file has slots. `was_scheduled` says that the file has no
/// learning rate even if the optimizer now has one.
LoadedValues read_optimizer_state(const Hdf5Reader& file, const Model& model, const WeightOrder& order,
                                  bool was_scheduled);
/// What the file has of a traced model's variables that are not weights.
LoadedValues read_recorded_state(const Hdf5Reader& file, const Model& model);
/// As in Keras, state that does not fit is skipped with a notice.
LoadedValues read_optimizer_variables(const Hdf5Reader& file, const std::vector<std::string>& paths,
                                      const Variables& state);

}  // namespace octavo
