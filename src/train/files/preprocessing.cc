#include "train/files/preprocessing.h"

#include "base/fail.h"

namespace octavo {
namespace {

constexpr std::int64_t format_version = 1;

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
  if (input.kind == "image") config.set("image_shape", to_config(input.image_shape));
  if (input.kind == "word_ids") config.set("padding", "pre");
  if (input.is_text()) config.set("vocabulary", as_list(input.vocabulary));
  if (!input.is_text()) config.set("scale", input.scale);
  return config;
}

InputRecipe read_input(const Config& config) {
  InputRecipe input{config["kind"].as_string(), as_strings(config["fields"])};
  from_config(config["shape"], input.shape);
  if (input.kind == "image") from_config(config["image_shape"], input.image_shape);
  if (input.is_text()) input.vocabulary = as_strings(config["vocabulary"]);
  if (!input.is_text()) input.scale = config["scale"].as_double();
  if (input.fields.empty() || (input.kind == "image" && input.image_shape.size() != 3))
    refuse("an input is damaged");
  return input;
}

}  // namespace

Config to_config(const Preprocessing& preprocessing) {
  Config::List inputs, targets;
  for (const InputRecipe& input : preprocessing.inputs) inputs.push_back(write_input(input));
  for (const TargetRecipe& target : preprocessing.targets) {
    targets.emplace_back(Config::Object{{"fields", as_list(target.fields)},
                                        {"classifies", target.classifies},
                                        {"class_names", as_list(target.class_names)},
                                        {"threshold", target.threshold}});
  }
  return Config::Object{{"version", format_version}, {"inputs", inputs}, {"targets", targets}};
}

Preprocessing read_preprocessing(const Config& config) {
  Preprocessing preprocessing;
  if (config.is_null()) return preprocessing;
  concerning("the preprocessing saved with the model", [&] {
    if (config["version"].as_int() != format_version)
      refuse("it has version {}; use a newer Octavo", config["version"].as_int());
    for (const Config& input : config["inputs"].as_list()) preprocessing.inputs.push_back(read_input(input));
    for (const Config& target : config["targets"].as_list()) {
      preprocessing.targets.push_back({as_strings(target["fields"]), target["classifies"].as_bool(),
                                       as_strings(target["class_names"]), target["threshold"].as_double()});
    }
  });
  return preprocessing;
}

}  // namespace octavo
