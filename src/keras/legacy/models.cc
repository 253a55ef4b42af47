// The layer lists and the wiring of older Sequential and Functional models.

#include <set>

#include "keras/legacy/split_layers.h"
#include "keras/legacy/upgrade.h"
#include "nn/serialization.h"
#include "nn/structure.h"

namespace octavo::legacy {
namespace {

using List = Config::List;
using Object = Config::Object;

constexpr const char* constant_marker = "_CONSTANT_VALUE";

bool is_functional(const Config& object) {
  return object["class_name"] == "Model" || object["class_name"] == "Functional";
}
bool is_model(const Config& object) { return is_functional(object) || object["class_name"] == "Sequential"; }

/// Up to Keras 2.2.2, a Sequential's config is this list alone.
const List& layers_of(const Config& model) {
  return (model["config"].is_list() ? model["config"] : model["config"]["layers"]).as_list();
}

/// [layer, call, result], and for a call's first argument its keywords too.
bool is_reference(const Config& config) {
  if (!config.is_list()) return false;
  const List& parts = config.as_list();
  return (parts.size() == 3 || parts.size() == 4) && parts[0].is_string() && parts[1].is_int();
}

/// The same lists and dicts, with each reference replaced.
Config with_references(const Config& config, const std::function<Config(const List&)>& replace) {
  if (is_reference(config)) return replace(config.as_list());
  if (config.is_list()) {
    List items;
    for (const Config& item : config.as_list()) items.push_back(with_references(item, replace));
    return items;
  }
  if (!is_dict(config)) return config;
  Object members;
  for (const auto& [key, item] : config.as_object())
    members.emplace_back(key, with_references(item, replace));
  return members;
}

Config keras_tensor(const Config& reference) {
  return serialized("__keras_tensor__", Object{{"keras_history", reference}});
}

Config node(const Config& argument, const Config& keywords = Object{}) {
  return Object{{"args", List{argument}}, {"kwargs", keywords}};
}

Config listed(Config object, const List& nodes) {
  object.set("name", object["config"]["name"]);
  object.set("inbound_nodes", nodes);
  return object;
}

Config unsupported(const Config& object, const InvalidInput& error) {
  return serialized(unsupported_class, Object{{"name", object["config"]["name"]}, {"problem", error.what()}});
}

/// The config that gives the shape and the dtype of a layer's input, if there is one.
const Config* input_options(const Config& object) {
  if (!object["config"]["batch_input_shape"].is_null()) return &object["config"];
  if (is_model(object) && !layers_of(object).empty()) return input_options(layers_of(object)[0]);
  return object["class_name"] == "Bidirectional" ? input_options(object["config"]["layer"]) : nullptr;
}

/// Before TensorFlow 2.3, a Sequential lists no InputLayer. Null if it needs none, or has no known shape.
Config implied_input(const Config& model) {
  const List& layers = layers_of(model);
  if (layers.empty() || layers[0]["class_name"] == "InputLayer") return {};
  const Config* options = input_options(layers[0]);
  const Config& shape = options ? (*options)["batch_input_shape"] : model["config"]["build_input_shape"];
  if (shape.is_null()) return {};
  const Config& first = layers[0]["config"]["name"];
  const Config dtype = options && (*options)["dtype"].is_string() ? (*options)["dtype"] : Config("float32");
  return serialized("InputLayer",
                    Object{{"name", (first.is_string() ? upgrade_name(first) : "sequential") + "_input"},
                           {"batch_shape", shape},
                           {"dtype", dtype}});
}

List upgrade_chain(const Config& model, const Version& version) {
  List layers;
  if (Config input = implied_input(model); !input.is_null()) layers.push_back(std::move(input));
  for (const Config& object : layers_of(model)) {
    try {
      auto [front, layer] =
          upgrade_and_split(object, version, !layers.empty() && is_integer_input(layers[0]));
      if (!front.is_null()) layers.push_back(std::move(front));
      layers.push_back(std::move(layer));
    } catch (const InvalidInput& error) {
      layers.push_back(unsupported(object, error));
    }
  }
  return layers;
}

class Graph {
 public:
  Graph(const Config& model, const Version& version) : model_(model), version_(version) {
    for (const Config& object : layers_of(model)) {
      if (is_model(object)) counted_from_one_.insert(object["name"].as_string());
      if (is_functional(object)) functional_.insert(object["name"].as_string());
      if (is_integer_input(object)) has_integer_input_ = true;
    }
    for (const Config& object : layers_of(model)) find_first_calls(object["inbound_nodes"]);
    find_first_calls(model["config"]["output_layers"]);
  }

  List layers() const {
    List layers;
    for (const Config& object : layers_of(model_)) {
      try {
        is_tf_operation(object) ? add_operation(object, layers) : add_layer(object, layers);
      } catch (const InvalidInput& error) {
        layers.push_back(listed(unsupported(object, error), {}));
      }
    }
    return layers;
  }

  /// Among these, Keras 3 still counts a functional model's calls from one.
  Config ports(const char* key) const {
    return with_references(model_["config"][key], [&](const List& old) {
      return reference(old, functional_.contains(old[0].as_string()) ? 1 : 0);
    });
  }

 private:
  /// Keras 2 counts a nested model's own wiring as its call 0, unless it was built only when first called.
  void find_first_calls(const Config& config) {
    with_references(config, [&](const List& old) {
      if (old[1] == 0) counted_from_one_.erase(old[0].as_string());
      if (old.size() == 4) find_first_calls(old[3]);
      return Config();
    });
  }

  Config reference(const List& old, std::int64_t first_call) const {
    const std::int64_t call = std::clamp<std::int64_t>(old[1].as_int(), -1, 1 << 30);
    return List{upgrade_name(old[0]),
                first_call + call - (counted_from_one_.contains(old[0].as_string()) ? 1 : 0), old[2]};
  }

  OldCall read_call(const Config& old_node) const {
    const auto tensor = [&](const List& old) {
      return old[0] == constant_marker ? old[2] : keras_tensor(reference(old, 0));
    };
    const Config* keywords = nullptr;  // each part of the first argument repeats them
    Config first = with_references(old_node, [&](const List& old) {
      if (old.size() == 4) keywords = &old[3];
      return tensor(old);
    });
    return {std::move(first), Options(keywords ? with_references(*keywords, tensor) : Config())};
  }

  static Config upgrade_call(const Config& object, OldCall call) {
    const bool recurrent = is_any_of(object["class_name"].as_string(),
                                     {"RNN", "SimpleRNN", "LSTM", "GRU", "CuDNNLSTM", "CuDNNGRU",
                                      "Bidirectional", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"});
    const List inputs = call.first.is_list() ? call.first.as_list() : List{call.first};
    if (recurrent && inputs.size() > 1)
      call.keywords.set("initial_state", List(inputs.begin() + 1, inputs.end()));
    if (inputs.size() == 1 || (recurrent && !inputs.empty())) call.first = inputs[0];
    if (is_causal_attention(object)) call.keywords.set("use_causal_mask", true);
    Config upgraded = node(call.first, call.keywords.config());
    if (const Config& training = call.keywords["training"]; training.is_bool() || training.is_int())
      upgraded.set("fixed_training", training.as_bool());
    return upgraded;
  }

  static bool is_causal_attention(const Config& object) {
    return is_any_of(object["class_name"].as_string(), {"Attention", "AdditiveAttention"}) &&
           object["config"]["causal"] == true;
  }

  void add_layer(const Config& object, List& layers) const {
    auto [front, layer] = upgrade_and_split(object, version_, has_integer_input_);
    Options options(layer["config"]);
    options.set("name", upgrade_name(object["name"]));  // a nested Sequential's config may lack it
    if (is_causal_attention(object)) options.drop({"causal"});
    layer.set("config", options.config());

    List nodes;
    for (const Config& old : object["inbound_nodes"].as_list())
      nodes.push_back(upgrade_call(object, read_call(old)));
    const auto has_state = [](const Config& call) { return !call["kwargs"]["initial_state"].is_null(); };
    if (std::ranges::any_of(nodes, has_state)) layer.set(keras_2_masks_key, true);
    if (!front.is_null()) {
      layers.push_back(listed(front, nodes));
      for (std::size_t i = 0; i < nodes.size(); ++i)
        nodes[i] = node(keras_tensor(List{front["config"]["name"], i, 0}));
    }
    layers.push_back(listed(std::move(layer), nodes));
  }

  void add_operation(const Config& object, List& layers) const {
    const List& nodes = object["inbound_nodes"].as_list();
    if (nodes.size() != 1) refuse("a TensorFlow operation is called once, not {} times", nodes.size());
    const Operation operation = upgrade_tf_operation(object, read_call(nodes[0]));
    layers.push_back(listed(operation.object, {operation.call}));
  }

  const Config& model_;
  Version version_;
  std::set<std::string> counted_from_one_, functional_;
  bool has_integer_input_ = false;
};

/// Keras 3 leaves the modules out of an .h5 file. An operation is told from a layer by having no `trainable`.
Config with_operation_modules(const Config& object) {
  if (!is_model(object)) return object;
  const List layers_without_trainable{"InputLayer", "Discretization", "HashedCrossing"};
  List layers;
  for (const Config& layer : layers_of(object)) {
    layers.push_back(with_operation_modules(layer));
    const bool lacks_it_too = std::ranges::count(layers_without_trainable, layer["class_name"]) > 0;
    if (!is_model(layer) && !lacks_it_too && layer["config"]["trainable"].is_null())
      layers.back().set("module", "keras.src.ops");
  }
  Options model(object), config(object["config"]);
  config.set("layers", std::move(layers));
  model.set("config", config.config());
  return model.config();
}

}  // namespace

Config upgrade_model(const Config& saved, const Version& version) {
  const Config object = saved["config"]["trainable"] == false ? frozen(saved) : saved;
  const Config& old = object["config"];
  Config config = Object{{"name", old["name"].is_null() ? "" : upgrade_name(old["name"])},
                         {"trainable", old["trainable"]}};
  if (is_functional(object)) {
    const Graph graph(object, version);
    config.set("layers", graph.layers());
    for (const char* key : {"input_layers", "output_layers"}) config.set(key, graph.ports(key));
  } else {
    config.set("layers", upgrade_chain(object, version));
  }
  Config model = serialized(is_functional(object) ? "Functional" : "Sequential", config);
  model.set("shared_object_id", object["shared_object_id"]);
  return model;
}

Config upgrade_architecture(const Config& saved) {
  const Version version(saved["keras_version"]);
  if (!is_model(saved)) return saved;
  if (version.is_2) return upgrade_model(plain_values(saved), version);
  return saved["module"].is_null() ? with_operation_modules(saved) : saved;
}

}  // namespace octavo::legacy
