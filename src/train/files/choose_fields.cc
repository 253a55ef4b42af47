#include "train/files/choose_fields.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "ir/graph.h"
#include "nn/network.h"

namespace octavo {
namespace {

Names as_spelled(const RecordSource& source, Names names) {
  for (std::string& name : names) name = source.field(name).name;
  return names;
}

bool has_all(const RecordSource& source, const Names& names) {
  return !names.empty() &&
         std::ranges::all_of(names, [&](const std::string& name) { return source.find(name); });
}

std::string usual_label(const RecordSource& source) {
  for (const char* name : {"label", "y", "target", "class", "labels"}) {
    if (const RecordField* field = source.find(name)) return field->name;
  }
  return {};
}

/// The fields that are neither taken nor, by their names, meant as targets or weights.
Names other_fields(const RecordSource& source, const std::vector<Names>& taken) {
  Names names;
  for (const RecordField& field : source.fields) {
    const auto holds_it = [&](const Names& group) {
      return std::ranges::any_of(group, [&](const std::string& name) { return source.find(name) == &field; });
    };
    if (!std::ranges::any_of(taken, holds_it) && !holds_it({"sample_weight"})) names.push_back(field.name);
  }
  return names;
}

Names strings_among(const RecordSource& source, Names names) {
  std::erase_if(names, [&](const std::string& name) { return source.field(name).dtype != DType::string; });
  return names;
}

void require_apart(const Names& inputs, const std::vector<Names>& targets) {
  for (const Names& target : targets) {
    const auto both = std::ranges::find_first_of(inputs, target);
    if (both != inputs.end())
      refuse(
          "the model takes '{}' as an input, so it cannot be the target; name other inputs with --features",
          *both);
  }
}

Names saved_fields(const RecordSource& source, const InputRecipe& saved, const Names& others) {
  if (has_all(source, saved.fields)) return as_spelled(source, saved.fields);
  // Texts and images have other names in other kinds of source, and a lone one cannot be mistaken.
  const Names strings = strings_among(source, others);
  if (strings.size() == 1 && (!saved.is_numeric() || source.is_folder())) return strings;
  if (others.size() == 1 && saved.fields.size() == 1 && source.kind != SourceKind::table) return others;
  return concerning(
      "the model was trained on " + join_first(saved.fields) + " (--features or --text name others)",
      [&] { return as_spelled(source, saved.fields); });
}

}  // namespace

std::vector<Names> choose_targets(const Model& model, const RecordSource& source, const DataOptions& options,
                                  const Preprocessing& saved) {
  const Names outputs = model.output_names(), &given = options.label.items;
  if (!given.empty() && outputs.size() == 1) return {as_spelled(source, given)};
  if (!given.empty() && given.size() != outputs.size())
    refuse("the model has {} outputs ({}), so --label needs as many names", outputs.size(), join(outputs));
  std::vector<Names> targets;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Names names{given.empty() ? outputs[i] : given[i]};
    if (given.empty() && !saved.targets.empty() && has_all(source, saved.targets[i].fields)) {
      names = saved.targets[i].fields;
    } else if (given.empty() && !saved.targets.empty() && !source.is_folder()) {
      refuse("the model was trained to give {}, which is not among: {}; --label names another target",
             join_first(saved.targets[i].fields), source.field_names());
    } else if (given.empty() && !has_all(source, names)) {
      names = {outputs.size() == 1 ? usual_label(source) : ""};
      if (names[0].empty())
        refuse("say which field is the target (--label); there are: {}", source.field_names());
    }
    targets.push_back(as_spelled(source, names));
  }
  return targets;
}

std::vector<Names> choose_inputs(const Model& model, const RecordSource& source, const DataOptions& options,
                                 const Preprocessing& saved, const std::vector<Names>& targets) {
  const Names layers = model.input_names();
  std::vector<Names> inputs(layers.size());
  const auto give = [&](const Names& names, const char* flag, const auto& suits) {
    if (names.empty()) return;
    std::size_t i = 0;
    while (i < inputs.size() && !(inputs[i].empty() && (inputs.size() == 1 || suits(i)))) ++i;
    if (i == inputs.size()) refuse("the model has no input left for {}; it has: {}", flag, join(layers));
    inputs[i] = as_spelled(source, names);
  };
  give(options.text.empty() ? Names() : Names{options.text}, "--text",
       [&](std::size_t i) { return embedding_size(model, i) > 0; });
  give(options.features.items, "--features",
       [&](std::size_t i) { return source.find(layers[i]) == nullptr; });

  std::vector<Names> not_inputs = targets;
  if (targets.empty()) {  // a file to predict on may still have its labels
    not_inputs = {options.label.items, {usual_label(source)}};
    for (const TargetRecipe& target : saved.targets) not_inputs.push_back(target.fields);
  }
  const auto others = [&] { return other_fields(source, ir::joined(not_inputs, inputs)); };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].empty() && !saved.inputs.empty() && saved.inputs[i].kind != "array") {
      inputs[i] = saved_fields(source, saved.inputs[i], others());
      require_apart(inputs[i], targets);
    }
    if (inputs[i].empty() && source.find(layers[i]) != nullptr) inputs[i] = as_spelled(source, {layers[i]});
  }
  const auto open = std::ranges::find(inputs, Names());
  if (std::ranges::count(inputs, Names()) == 1) {
    // Beside a lone text or image, numbers are notes on it, such as its id or size.
    const std::size_t i = open - inputs.begin();
    const bool takes_a_string = embedding_size(model, i) > 0 ||
                                (source.kind == SourceKind::tfrecord && model.inputs()[i].shape().size() > 2);
    const Names strings = strings_among(source, others());
    *open = takes_a_string && strings.size() == 1 ? strings : others();
  }
  if (std::ranges::count(inputs, Names()) > 0) {
    refuse(
        "no field is left for input '{}'; name a field after it, or use --features or --text. There are: {}",
        layers[open - inputs.begin()], source.field_names());
  }
  return inputs;
}

std::int64_t embedding_size(const Model& model, std::size_t input) {
  std::set<const detail::LayerCall*> reached{&model.inputs()[input].call()};
  for (const detail::LayerCall* call : Network::of(model).calls) {
    for (std::size_t i = 0; i < call->inputs.size(); ++i) {
      if (!reached.contains(&call->inputs[i].call())) continue;
      if (call->layer.class_name() == "Embedding") return call->layer.get_config()["input_dim"].as_int();
      const std::optional<Model> nested = Model::from_layer(call->layer);
      if (const std::int64_t size = nested ? embedding_size(*nested, i) : 0) return size;
      reached.insert(call);
    }
  }
  return 0;
}

}  // namespace octavo
