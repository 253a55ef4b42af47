#include "nn/traced/traced_model.h"

#include "base/fail.h"
#include "nn/host/preprocessing_calls.h"
#include "nn/network.h"
#include "nn/operations/arguments.h"
#include "nn/serialization.h"
#include "nn/traced/recorded_preprocessing.h"
#include "nn/traced/recording.h"
#include "octavo/layers/masking.h"
#include "octavo/ops.h"

namespace octavo {
namespace {

Shape recorded_shape(const Config& given) {
  Shape shape;
  from_config(given, shape);
  return shape;
}

std::vector<std::string> recorded_keys(const Config& given, std::size_t count) {
  std::vector<std::string> keys;
  for (const Config& key : given.as_list()) keys.push_back(key.as_string());
  if (!keys.empty() && keys.size() != count) refuse("there are {} keys for {} tensors", keys.size(), count);
  return keys;
}

/// The whole of a model's `call`, as one layer.
class TracedCall final : public LayerDefinition, public ListsWeights {
 public:
  std::string class_name() const override { return "TracedCall"; }
  std::int64_t input_count() const override { return none; }
  bool autocasts() const override { return false; }
  const std::vector<SavedWeight>& listed_weights() const override { return listed_; }

  void read(Recording& recording) {
    const Config& traced = recording.traced;
    for (const Config& given : traced["layers"].as_list()) read_layer(given);
    std::vector<SavedWeight> all;
    for (const Config& given : traced["weights"].as_list())
      parts_.weights.push_back(all.emplace_back(read_weight(given, recording)).variable);
    list_weights(all, traced["listed"], recording.state);
    recording.parts = parts_;
    if (traced["inference"].is_null()) return;
    const std::vector<bool> is_batch(traced["inputs"].as_list().size(), true);
    for (const char* mode : {"inference", "training"}) {
      const RecordedGraph& graph = graphs_.emplace_back(traced[mode], is_batch, parts_);
      if (graph.output_count() != traced["outputs"].as_list().size())
        refuse("the graph for {} has another number of outputs than the model", mode);
    }
  }

  Tensors call(const Tensors& inputs, const CallOptions& options) override {
    for (std::size_t i = 0; i < listed_.size(); ++i) {
      // Python code may have asked, and the saved config would still have the old flags.
      if (listed_[i].variable.trainable() == was_trainable_[i]) continue;
      refuse("weight '{}' was frozen or unfrozen after tracing; do that in Keras, and trace the model again",
             listed_[i].variable.name());
    }
    if (graphs_.empty())
      refuse("only its steps were traced; give it a `call`, and predict with it in Python before saving");
    return graphs_[options.training ? 1 : 0].replay(inputs);
  }

 private:
  void read_layer(const Config& given) {
    const Layer layer = deserialize_layer(given["layer"]);
    std::vector<Shape> shapes;
    for (const Config& shape : given["input_shapes"].as_list()) shapes.push_back(recorded_shape(shape));
    concerning(fmt::format("layer '{}'", layer.name()), [&] { LayerInternals::prepare(layer, shapes); });
    parts_.layers.push_back(add_layer(std::to_string(parts_.layers.size()), layer));
  }

  SavedWeight weight_of_layer(const Config& given) const {
    const Layer& layer = parts_.layers[checked_index(given["layer"], parts_.layers.size(), "layer")];
    const std::vector<SavedWeight> weights = LayerInternals::saved_weights(layer);
    return weights[checked_index(given["index"], weights.size(), "weight")];
  }

  SavedWeight new_weight(Config given) {
    if (given["dtype"].is_null()) given.set("dtype", "float32");
    const RecordedValue type{read_recorded_value(given).dtype, checked_shape(given["shape"], "shape")};
    if (type.dtype != float32 || element_count(type.shape) == 0) {
      const auto initialize = [type] { return zeros(type.shape, type.dtype); };
      return {"", Variable(type.dtype, type.shape, initialize, {.name = given["name"].as_string()}),
              layer_name()};
    }
    WeightOptions options;
    from_config(given["regularizer"], options.regularizer);
    from_config(given["constraint"], options.constraint);
    const Variable variable = add_weight(given["name"].as_string(), type.shape, "zeros", options);
    return {"", variable, layer_name(), options.regularizer};
  }

  /// Callbacks steer the optimizer through its count of steps and its rate.
  SavedWeight weight_of_optimizer(const Config& given, const Recording& recording) {
    // A file that was saved without its steps still numbers these two, and no graph reads them.
    if (!recording.optimizer)
      return new_weight(Config::Object{{"name", "unused"}, {"shape", Config::List{}}});
    const Variables own = recording.optimizer->variables({});
    return {"", own[checked_index(given["optimizer"], own.size(), "optimizer's variable")], layer_name()};
  }

  SavedWeight read_weight(const Config& given, const Recording& recording) {
    SavedWeight weight = !given["layer"].is_null()       ? weight_of_layer(given)
                         : !given["optimizer"].is_null() ? weight_of_optimizer(given, recording)
                                                         : new_weight(given);
    weight.path = given["path"].as_string();
    weight.variable.set_trainable(given["trainable"].as_bool());
    return weight;
  }

  /// `order` numbers the model's weights. Without it, all the variables are weights.
  void list_weights(const std::vector<SavedWeight>& all, const Config& order,
                    std::vector<SavedWeight>& state) {
    if (order.is_null()) {
      listed_ = all;
    } else {
      std::set<std::size_t> numbers;
      for (const Config& given : order.as_list()) {
        const std::size_t number = checked_index(given, all.size(), "weight");
        if (numbers.insert(number).second) listed_.push_back(all[number]);
      }
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (!numbers.contains(i)) state.push_back(all[i]);
      }
    }
    for (const SavedWeight& weight : listed_) was_trainable_.push_back(weight.variable.trainable());
  }

  RecordedParts parts_;
  std::vector<SavedWeight> listed_;
  std::vector<bool> was_trainable_;
  std::vector<RecordedGraph> graphs_;
};

/// Takes the results' types from the recording, since the code may work only for some lengths.
Symbols wire_traced_call(const Layer& layer, const Symbols& inputs, const Config::List& outputs) {
  Config::List symbols;
  for (std::size_t i = 0; i < inputs.size(); ++i) symbols.push_back(symbol_argument(i));
  const Config arguments =
      Config::Object{{"args", Config::List{Config(symbols)}}, {"kwargs", Config::Object{}}};
  const auto call = std::make_shared<detail::LayerCall>(detail::LayerCall{layer, inputs, {}, {}, arguments});
  for (const Config& output : outputs) {
    const RecordedValue type = read_recorded_value(output);
    call->dtypes.push_back(type.dtype);
    call->shapes.push_back(type.shape);
    if (call->shapes.back().empty()) refuse("an output must have the batch as its first axis");
  }
  Symbols named;  // an output goes by the name of its layer
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const Layer identity = Identity({.name = outputs[i]["name"].as_string()});
    identity.set_dtype_policy("float32");
    named.push_back(identity(Symbol(call, i)));
  }
  return named;
}

}  // namespace

Model read_traced_model(const Config& traced, const Config& config) {
  require_traced_format(traced);
  if (traced["architecture"] != config["config"])
    refuse("its config was changed after its code was traced; trace the model again");
  const std::string& name = traced["name"].as_string();
  const auto definition = std::make_shared<TracedCall>();
  const Layer layer(definition, name + "_call");
  const auto recording = std::make_shared<Recording>(Recording{traced, config});
  const Config& steps = traced["steps"];
  if (!steps.is_null()) recording->optimizer = deserialize_optimizer(steps["compile"]["optimizer"]);
  definition->read(*recording);
  if (!steps.is_null()) recording->steps.emplace(steps, recording->parts);
  if (const Config& derived = traced["derived"]; !derived.is_null()) {
    for (const Config& path : derived["paths"].as_list())
      recording->derived_paths.push_back(path.as_string());
    if (recording->derived.emplace(derived, std::vector<bool>(), recording->parts).output_count() !=
        recording->derived_paths.size())
      refuse("each of its merged weights must have one path");
  }

  Symbols inputs;
  for (const Config& given : traced["inputs"].as_list()) {
    const RecordedValue type = read_recorded_value(given);
    const Input input(type.shape, type.dtype, {.name = given["name"].as_string()});
    inputs.push_back(input);
  }
  Model model(inputs, wire_traced_call(layer, inputs, traced["outputs"].as_list()), {.name = name});
  Network& network = Network::of(model);
  network.input_keys = recorded_keys(traced["input_keys"], inputs.size());
  network.output_keys = recorded_keys(traced["output_keys"], network.outputs.size());
  network.recording = recording;
  if (!traced["inference"].is_null())
    recording->preprocessing_calls = recorded_preprocessing(traced["inference"], inputs, recording->parts);
  find_host_calls(network);
  return model;
}

}  // namespace octavo
