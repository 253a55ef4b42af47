#include "preprocess/preprocessing.h"

#include <algorithm>

#include "base/fail.h"
#include "keras/json.h"
#include "nn/network.h"

namespace octavo {
namespace {

constexpr std::int64_t format_version = 2;

Config as_list(const std::vector<std::string>& strings) {
  return Config::List(strings.begin(), strings.end());
}

std::vector<std::string> as_strings(const Config& list) {
  std::vector<std::string> strings;
  for (const Config& item : list.as_list()) strings.push_back(item.as_string());
  return strings;
}

Config write_input(const InputRecipe& input) {
  Config config = Config::Object{
      {"kind", input.kind}, {"fields", as_list(input.fields)}, {"shape", to_config(input.shape)}};
  if (input.is_image()) config.set("image_shape", to_config(input.image_shape));
  if (input.kind == "word_ids" || input.kind == "sequence" || input.padding != "pre")
    config.set("padding", input.padding);
  if (!input.vocabulary.empty()) config.set("vocabulary", as_list(input.vocabulary));
  if (!input.is_text()) config.set("scale", input.scale);
  if (!input.missing_values.empty()) config.set("missing_values", to_config(input.missing_values));
  return config;
}

InputRecipe read_input(const Config& config) {
  InputRecipe input{config["kind"].as_string(), as_strings(config["fields"])};
  from_config(config["shape"], input.shape);
  if (input.is_image()) from_config(config["image_shape"], input.image_shape);
  if (input.is_text() || !config["vocabulary"].is_null()) input.vocabulary = as_strings(config["vocabulary"]);
  if (!config["padding"].is_null()) input.padding = config["padding"].as_string();
  if (!input.is_text()) input.scale = config["scale"].as_double();
  if (!config["missing_values"].is_null()) from_config(config["missing_values"], input.missing_values);
  const bool has_odd_values =
      !input.missing_values.empty() && input.missing_values.size() != input.fields.size();
  if (input.fields.empty() || has_odd_values || (input.is_image() && input.image_shape.size() != 3))
    refuse("an input is damaged");
  return input;
}

Config write_target(const TargetRecipe& target) {
  Config config = Config::Object{{"fields", as_list(target.fields)},
                                 {"classifies", target.classifies},
                                 {"class_names", as_list(target.class_names)},
                                 {"threshold", target.threshold}};
  if (target.decoding) config.set("decoding", write_input(*target.decoding));
  if (target.first_class != 0) config.set("first_class", target.first_class);
  return config;
}

TargetRecipe read_target(const Config& config) {
  TargetRecipe target{as_strings(config["fields"]), config["classifies"].as_bool(),
                      as_strings(config["class_names"]), config["threshold"].as_double()};
  if (!config["decoding"].is_null()) target.decoding = read_input(config["decoding"]);
  if (!config["first_class"].is_null()) target.first_class = config["first_class"].as_int() != 0 ? 1 : 0;
  return target;
}

Config write_layout(const SourceOptions& layout) {
  Config config = Config::Object{};
  if (layout.csv.delimiter != 0) config.set("delimiter", std::string{layout.csv.delimiter});
  if (layout.csv.decimal != 0) config.set("decimal", std::string{layout.csv.decimal});
  if (layout.csv.header_line) config.set("header_line", *layout.csv.header_line);
  if (layout.record_bytes == 0) return config;
  config.set("record_bytes", layout.record_bytes);
  config.set("header_bytes", layout.header_bytes);
  config.set("label_bytes", layout.label_bytes);
  return config;
}

SourceOptions read_layout(const Config& config) {
  SourceOptions layout;
  if (!config["delimiter"].is_null()) layout.csv.delimiter = config["delimiter"].as_string()[0];
  if (!config["decimal"].is_null()) layout.csv.decimal = config["decimal"].as_string()[0];
  if (!config["header_line"].is_null()) layout.csv.header_line = config["header_line"].as_int();
  if (config["record_bytes"].is_null()) return layout;
  layout.record_bytes = config["record_bytes"].as_int();
  layout.header_bytes = config["header_bytes"].as_int();
  layout.label_bytes = config["label_bytes"].as_int();
  return layout;
}

Config write_arrays(const ArrayRecipe& arrays) {
  return Config::Object{{"inputs", as_list(arrays.inputs)},
                        {"targets", as_list(arrays.targets)},
                        {"scale", arrays.scale ? Config(*arrays.scale) : Config()},
                        {"sequence_length", arrays.sequence_length}};
}

ArrayRecipe read_arrays(const Config& config) {
  ArrayRecipe arrays{as_strings(config["inputs"]), as_strings(config["targets"])};
  if (!config["scale"].is_null()) arrays.scale = config["scale"].as_double();
  arrays.sequence_length = config["sequence_length"].as_int();
  return arrays;
}

/// Version 1 kept the scale of arrays as an input of the kind "array", and applied no other to them.
void upgrade_version_1(Preprocessing& preprocessing) {
  std::vector<InputRecipe>& inputs = preprocessing.inputs;
  if (!inputs.empty() && inputs[0].kind == "array") {
    preprocessing.arrays.scale = inputs[0].scale;
    inputs.clear();
  } else if (std::ranges::any_of(inputs, [](const InputRecipe& input) { return input.scale != 1; })) {
    preprocessing.arrays.scale = 1;
  }
}

}  // namespace

Config to_config(const Preprocessing& preprocessing) {
  Config::List inputs, targets;
  for (const InputRecipe& input : preprocessing.inputs) inputs.push_back(write_input(input));
  for (const TargetRecipe& target : preprocessing.targets) targets.push_back(write_target(target));
  Config config = Config::Object{{"version", format_version},
                                 {"inputs", inputs},
                                 {"targets", targets},
                                 {"format", preprocessing.format},
                                 {"layout", write_layout(preprocessing.layout)},
                                 {"arrays", write_arrays(preprocessing.arrays)}};
  if (!preprocessing.missing.empty()) config.set("missing", preprocessing.missing);
  if (preprocessing.window == 0) return config;
  config.set("window", preprocessing.window);
  config.set("horizon", preprocessing.horizon);
  return config;
}

Preprocessing read_preprocessing(const Config& config) {
  Preprocessing preprocessing;
  if (config.is_null()) return preprocessing;
  concerning("the preprocessing saved with the model", [&] {
    const std::int64_t version = config["version"].as_int();
    if (version < 1 || version > format_version) refuse("it has version {}; use a newer Octavo", version);
    for (const Config& input : config["inputs"].as_list()) preprocessing.inputs.push_back(read_input(input));
    for (const Config& target : config["targets"].as_list())
      preprocessing.targets.push_back(read_target(target));
    if (version == 1) return upgrade_version_1(preprocessing);
    preprocessing.format = config["format"].as_string();
    preprocessing.layout = read_layout(config["layout"]);
    preprocessing.arrays = read_arrays(config["arrays"]);
    if (!config["missing"].is_null()) preprocessing.missing = config["missing"].as_string();
    if (config["window"].is_null()) return;
    preprocessing.window = config["window"].as_int();
    preprocessing.horizon = config["horizon"].as_int();
  });
  return preprocessing;
}

Preprocessing saved_preprocessing(const Model& model) {
  Preprocessing saved = read_preprocessing(Network::of(model).preprocessing);
  if (saved.inputs.size() != model.inputs().size()) saved.inputs.clear();
  if (saved.targets.size() != model.outputs().size()) saved.targets.clear();
  return saved;
}

bool needs_loss_for_threshold(const Model& model) {
  if (Network::of(model).preprocessing["version"] != 1) return false;
  const std::vector<TargetRecipe> targets = saved_preprocessing(model).targets;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].classifies && model.outputs()[i].shape().back() == 1) return true;
  }
  return false;
}

void keep_preprocessing(const Model& model, const Preprocessing& preprocessing) {
  const Config config = to_config(preprocessing);
  concerning("the vocabulary", [&] { require_json_size(std::ssize(to_json(config)) + 1024); });
  Network::of(model).preprocessing = config == to_config(Preprocessing()) ? Config() : config;
}

}  // namespace octavo
