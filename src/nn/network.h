#pragma once

#include <memory>
#include <optional>
#include <set>

#include "nn/layer_call.h"
#include "octavo/model.h"

namespace octavo {

/// A variable and where a Keras 3 weights file keeps it, such as "layers/lstm/cell/vars/0".
struct SavedWeight {
  std::string path;
  Variable variable;
  std::string layer_name;
  std::optional<Regularizer> regularizer{};
};

class detail::LayerInternals {
 public:
  static Input as_input(Symbol symbol) { return Input(std::move(symbol)); }
  /// Every weight once, in the order of `Layer::weights`.
  static std::vector<SavedWeight> saved_weights(const Layer& layer);
  /// Those of them that belong to no nested layer.
  static std::vector<SavedWeight> own_weights(const Layer& layer) {
    std::vector<SavedWeight> weights = saved_weights(layer);
    weights.resize(layer.definition().weights_.size());
    return weights;
  }
  /// Each with its folder in a weights file.
  static std::vector<std::pair<std::string, Layer>> nested_layers(const Layer& layer) {
    std::vector<std::pair<std::string, Layer>> nested;
    for (const auto& [path, definition] : layer.definition().layers_)
      nested.emplace_back(path, Layer(definition));
    return nested;
  }
  /// Sets a layer's own flag, leaving its nested layers' as they are.
  static void set_own_trainable(const Layer& layer, bool trainable) {
    layer.definition().trainable_ = trainable;
  }
  /// Whether a layer from a Keras 2 file treats masks as it did there, where Keras 3 does otherwise.
  static bool keras_2_masks(const LayerDefinition& definition) { return definition.keras_2_masks_; }
  static void use_keras_2_masks(LayerDefinition& definition) { definition.keras_2_masks_ = true; }
  static void forget_layers(LayerDefinition& definition) { definition.layers_.clear(); }
  /// Checks the number of inputs, and builds the layer if it is not built.
  static void prepare(const Layer& layer, const std::vector<Shape>& input_shapes);

 private:
  static void collect_weights(const Layer& layer, const std::string& path, std::set<const void*>& seen,
                              std::vector<SavedWeight>& found);
};
using detail::LayerInternals;

class Trainer;

/// What a Model is.
class Network final : public LayerDefinition {
 public:
  explicit Network(bool sequential) : is_sequential(sequential) {}
  static Network& of(const Model& model) { return static_cast<Network&>(model.definition()); }

  /// Finds the calls between the inputs and the outputs.
  void wire(const Symbols& new_inputs, const Symbols& new_outputs);
  /// Refuses data that does not fit an input. As in Keras, a last axis of size 1 may be added or dropped.
  Shape conformed_shape(std::size_t input, const Shape& given) const;

  std::string class_name() const override { return is_sequential ? "Sequential" : "Functional"; }
  Tensors call(const Tensors& arguments, const CallOptions& options) override;
  std::int64_t input_count() const override { return std::ssize(inputs); }
  bool autocasts() const override { return false; }

  bool is_sequential;
  Symbols inputs, outputs;
  std::vector<std::string> input_keys, output_keys;  // where Keras has a dict of them, in sorted order
  std::vector<const detail::LayerCall*> calls;       // in topological order; `inputs` and `outputs` own them
  /// The inputs, by their index, that reach a call without their masks; see LayerCall::erases_masks.
  std::set<std::pair<const detail::LayerCall*, std::size_t>> unmasked_inputs;
  std::vector<Layer> nodes;          // layers and operations, in Keras's order
  std::vector<Layer> layers;         // the same without the operations
  std::vector<Layer> listed_layers;  // `layers` in the order of the file that it came from

  Config preprocessing;  // what `load_data` learned from raw files; it is saved with the model
  std::int64_t loaded_weights_checksum = 0;  // of those that last came from a file

  Strategy strategy = Strategy::current();
  std::optional<CompileOptions> compiled;
  Model::TrainStep train_step;  // null for the usual one
  std::vector<Metric> extra_metrics;
  std::shared_ptr<Trainer> trainer;  // made and used by train/
};

/// What a layer's folder in a weights file is named after: its class in Python.
std::string folder_stem(const Layer& layer);

/// What the logs and `compile` call the outputs in Keras: their keys if they have any, or their layers'
/// names.
inline std::vector<std::string> output_labels(const Model& model) {
  const std::vector<std::string>& keys = Network::of(model).output_keys;
  return keys.empty() ? model.output_names() : keys;
}

}  // namespace octavo
