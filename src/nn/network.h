#pragma once

#include <memory>
#include <optional>
#include <set>

#include "nn/layer_call.h"
#include "nn/layer_internals.h"
#include "octavo/model.h"

namespace octavo {

class RecordedSteps;
class Trainer;
struct Recording;

using SharedCalls = std::vector<std::shared_ptr<const detail::LayerCall>>;

/// What `load_data` learned from raw files, and a place for what is costly to make of it for each prediction.
struct SavedPreprocessing : Config {
  SavedPreprocessing& operator=(Config config) {
    Config::operator=(std::move(config));
    converters = nullptr;
    return *this;
  }
  std::shared_ptr<const void> converters;  // made and used by preprocess/raw_values.cc
};

/// What a Model is.
class Network final : public LayerDefinition {
 public:
  explicit Network(bool sequential) : is_sequential(sequential) {}
  static Network& of(const Model& model) { return static_cast<Network&>(model.definition()); }

  /// Finds the calls between the inputs and the outputs.
  void wire(const Symbols& new_inputs, const Symbols& new_outputs);
  /// Refuses data that does not fit an input. As in Keras, a last axis of size 1 may be added or dropped.
  Shape conformed_shape(std::size_t input, const Shape& given) const;
  /// Also refuses numbers for strings, and strings for numbers.
  void check_input(std::size_t input, const Tensor& given) const;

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
  Config known_options;              // those that that file has, by class; see keras/known_options.h
  Config keras_version;              // that wrote that file

  SharedCalls host_calls;             // see nn/host/; they are flat, and in the order of the model's calls
  std::set<std::size_t> host_inputs;  // those that only host layers read, which may be given as strings

  std::shared_ptr<Recording> recording;  // for a model with Python code

  SavedPreprocessing preprocessing;
  std::int64_t loaded_weights_checksum = 0;  // of those that last came from a file

  Strategy strategy = Strategy::current();
  std::optional<CompileOptions> compiled;
  Model::TrainStep train_step;  // null for the usual one
  std::vector<Metric> extra_metrics;
  std::shared_ptr<Trainer> trainer;  // made and used by train/
};

inline bool is_traced(const Model& model) { return Network::of(model).recording != nullptr; }
/// Null unless the model is compiled with the steps that were recorded for it.
const RecordedSteps* recorded_steps(const Model& model);

/// What a layer's folder in a weights file is named after: its class in Python.
std::string folder_stem(const Layer& layer);

/// Whether the layer, or any inside it, has the policy "mixed_float16".
bool computes_in_float16(const Layer& layer);

/// What the logs and `compile` call the outputs in Keras: their keys if they have any, or their layers'
/// names.
inline std::vector<std::string> output_labels(const Model& model) {
  const std::vector<std::string>& keys = Network::of(model).output_keys;
  return keys.empty() ? model.output_names() : keys;
}

}  // namespace octavo
