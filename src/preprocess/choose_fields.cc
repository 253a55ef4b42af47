#include "preprocess/choose_fields.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "base/vectors.h"
#include "nn/network.h"
#include "preprocess/image_files.h"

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
  for (const char* name : {"mask", "masks"}) {  // unless they are images, they may well be inputs
    const RecordField* field = source.find(name);
    if (field != nullptr && holds_images(source, field->name)) return field->name;
  }
  return {};
}

/// The fields that are neither taken nor, by their names, meant as targets or weights.
Names other_fields(const RecordSource& source, const std::vector<Names>& assigned) {
  std::set<const RecordField*> used{source.find("sample_weight")};
  for (const Names& group : assigned) {
    for (const std::string& name : group) used.insert(source.find(name));
  }
  Names names;
  for (const RecordField& field : source.fields) {
    if (!used.contains(&field)) names.push_back(field.name);
  }
  return names;
}

Names strings_among(const RecordSource& source, Names names) {
  std::erase_if(names, [&](const std::string& name) { return source.field(name).dtype != DType::string; });
  return names;
}

Names images_among(const RecordSource& source, Names names) {
  std::erase_if(names, [&](const std::string& name) { return !holds_images(source, name); });
  return names;
}

bool takes_strings(const Model& model, std::size_t input) {
  return model.inputs()[input].dtype() == DType::string;
}

/// The fields whose kind alone shows that they are for the input: its texts, images or whole arrays.
Names kindred_fields(const Model& model, const RecordSource& source, std::size_t input, const Names& others) {
  const Shape row = subvector(model.inputs()[input].shape(), 1);
  if (takes_strings(model, input)) return strings_among(source, others);
  if (row.size() < 2 || embedding_size(model, input) > 0) return {};
  Names arrays = others;
  std::erase_if(arrays, [&](const std::string& name) {
    const Shape& shape = source.field(name).shape;
    return shape.size() < 2 ||
           (is_known(shape) && is_known(row) && element_count(shape) != element_count(row));
  });
  return joined(arrays, images_among(source, others));
}

void require_apart(const Names& inputs, const std::vector<Names>& targets, const Preprocessing& saved) {
  if (std::ranges::count(saved.targets, inputs, &TargetRecipe::fields) > 0) return;  // an autoencoder
  const std::set<std::string> used(inputs.begin(), inputs.end());
  for (const Names& target : targets) {
    const auto both =
        std::ranges::find_if(target, [&](const std::string& name) { return used.contains(name); });
    if (both != target.end())
      refuse(
          "the model takes '{}' as an input, so it cannot be the target; name other inputs with --features",
          *both);
  }
}

/// Folders, lines and binary records cannot choose their fields' names, so a lone field elsewhere may be
/// theirs.
bool may_be_renamed(const RecordSource& source, const Preprocessing& saved, const InputRecipe& input) {
  if (input.fields.size() > 1) return source.is_folder();
  if (!source.has_own_names()) return true;
  if (saved.format == format_name(SourceKind::table) || saved.format == format_name(SourceKind::tfrecord))
    return false;
  return input.is_image() || input.fields[0] == "text" || input.fields[0] == "image" ||
         input.fields[0] == "bytes";
}

Names saved_fields(const RecordSource& source, const Preprocessing& saved, std::size_t index,
                   const Names& others) {
  const InputRecipe& input = saved.inputs[index];
  if (!has_all(source, input.fields) && may_be_renamed(source, saved, input)) {
    Names lone = input.is_image() ? images_among(source, others) : Names();
    if (lone.empty()) lone = strings_among(source, others);
    if (lone.size() != 1 || (input.is_numeric() && !source.is_folder()))
      lone = source.kind == SourceKind::table ? Names() : others;
    if (lone.size() == 1 && source.has_own_names())
      notice(fmt::format("'{}' is read as the model's {}", lone[0], input.fields[0]));
    if (lone.size() == 1) return lone;
  }
  return concerning(
      "the model was trained on " + join_first(input.fields) + " (--features or --text name others)",
      [&] { return as_spelled(source, input.fields); });
}

/// The name of an array that training was given, for records that were converted from such a file.
Names chosen_array(const RecordSource& source, const Names& arrays, std::size_t index, std::size_t count) {
  if (arrays.size() != count ||
      (source.kind != SourceKind::tfrecord && source.find(arrays[index]) == nullptr))
    return {};
  return concerning(
      "the model was trained on the array " + arrays[index] + " (--features and --label name others)",
      [&] { return as_spelled(source, {arrays[index]}); });
}

/// By its layer's name, or by its key where the model has a dict of inputs.
Names field_named_as_input(const Model& model, const RecordSource& source, std::size_t input) {
  const RecordField* field = source.find(input_label(model, input));
  if (field == nullptr) field = source.find(model.input_names()[input]);
  return field == nullptr ? Names() : Names{field->name};
}

/// Where the inputs are named after the columns, one whose column is absent must not get an id or a date
/// instead.
void require_named_columns(const Model& model, const RecordSource& source, const std::vector<Names>& inputs) {
  if (source.kind != SourceKind::table) return;
  Names absent;
  bool has_named_inputs = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = input_label(model, i);
    const bool takes_one_cell = holds_one_value(subvector(model.inputs()[i].shape(), 1));
    has_named_inputs = has_named_inputs || !field_named_as_input(model, source, i).empty();
    if (inputs[i].empty() && takes_one_cell && !name.starts_with("input_")) absent.push_back(name);
  }
  if (!has_named_inputs || absent.empty()) return;
  refuse(
      "no column is named after the model's input '{}'; add or rename one, or name it with --features. There "
      "are: {}",
      join(absent, "', '"), source.field_names());
}

/// `none` if that is open, or if the input takes no numbers or no such window.
std::int64_t values_in_step(const Model& model, std::size_t input, std::int64_t window) {
  const Shape row = subvector(model.inputs()[input].shape(), 1);
  const Shape step = window > 0 && row.size() > 1 ? subvector(row, 1) : row;
  if (takes_strings(model, input) || !is_known(step)) return none;
  return element_count(step) / (window > 0 && row.size() == 1 ? window : 1);
}

/// The `others`, unless they are not as many numbers as are `wanted`, and it takes just the `labels`, or
/// leaving out those that are `kept` or hold text, to make them so.
Names fitting_columns(const RecordSource& table, const Names& others, const Names& labels, const Names& kept,
                      std::int64_t wanted) {
  const auto numbers_in = [&](const Names& names, const Names& but) {
    std::set<const RecordField*> chosen;
    for (const std::string& name : names) chosen.insert(table.find(name));
    for (const std::string& name : but) chosen.erase(table.find(name));
    Names numbers;
    for (const RecordField& field : table.fields) {
      if (chosen.contains(&field) && field.dtype != DType::string) numbers.push_back(field.name);
    }
    return numbers;
  };
  const Names all = joined(others, labels);
  for (const Names& names :
       {numbers_in(all, kept), numbers_in(all, {}), numbers_in(others, kept), numbers_in(others, {})}) {
    if (std::ssize(names) != wanted) continue;
    if (names != others)
      notice(fmt::format("the model's input is read from: {} (--features names others)", join_first(names)));
    return names;
  }
  return others.empty() ? numbers_in(labels, {}) : others;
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
    Names earlier = saved.targets.empty() || !given.empty() ? Names() : saved.targets[i].fields;
    if (given.empty() && earlier.empty())
      earlier = chosen_array(source, saved.arrays.targets, i, outputs.size());
    if (has_all(source, earlier)) {
      names = earlier;
    } else if (!earlier.empty() && !source.is_folder()) {
      refuse("the model was trained to give {}, which is not among: {}; --label names another target",
             join_first(earlier), source.field_names());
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
                                 const Preprocessing& saved, const std::vector<Names>& targets,
                                 std::int64_t window) {
  const Names layers = model.input_names();
  std::vector<Names> inputs(layers.size());
  const auto give = [&](const Names& names, const char* flag, const auto& suits) {
    if (names.empty()) return;
    std::size_t i = 0;
    while (i < inputs.size() && !(inputs[i].empty() && (inputs.size() == 1 || suits(i)))) ++i;
    if (i == inputs.size()) refuse("the model has no input left for {}; it has: {}", flag, join(layers));
    inputs[i] = as_spelled(source, names);
  };
  give(options.text.empty() ? Names() : Names{options.text}, "--text", [&](std::size_t i) {
    if (!takes_strings(model, i)) return embedding_size(model, i) > 0;
    return source.find(layers[i]) == nullptr || source.find(layers[i]) == source.find(options.text);
  });
  give(options.features.items, "--features",
       [&](std::size_t i) { return source.find(layers[i]) == nullptr; });

  std::vector<Names> not_inputs = targets;
  if (targets.empty()) {  // a file to predict on may still have its labels
    not_inputs = {options.label.items, {usual_label(source)}, saved.arrays.targets};
    for (const TargetRecipe& target : saved.targets) not_inputs.push_back(target.fields);
  }
  const auto others = [&] { return other_fields(source, joined(not_inputs, inputs)); };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].empty() && !saved.inputs.empty()) {
      inputs[i] = saved_fields(source, saved, i, others());
      if (!saved.inputs[i].is_image() && window == 0) require_apart(inputs[i], targets, saved);
    }
    if (inputs[i].empty()) inputs[i] = chosen_array(source, saved.arrays.inputs, i, inputs.size());
    if (inputs[i].empty()) inputs[i] = field_named_as_input(model, source, i);
  }
  require_named_columns(model, source, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].empty()) continue;
    const Names kindred = kindred_fields(model, source, i, others());
    if (kindred.size() == 1) inputs[i] = kindred;
  }
  const auto open = std::ranges::find(inputs, Names());
  if (std::ranges::count(inputs, Names()) == 1) {
    // Beside a lone text or image, numbers are notes on it, such as its id or size.
    const std::size_t i = open - inputs.begin();
    const bool takes_a_string = embedding_size(model, i) > 0 ||
                                (source.kind == SourceKind::tfrecord && model.inputs()[i].shape().size() > 2);
    const Names strings = strings_among(source, others());
    const Names labels = targets.empty() ? options.label.items : targets[0];
    *open = takes_a_string && strings.size() == 1 ? strings
            : source.kind == SourceKind::table
                ? fitting_columns(source, others(), window > 0 ? labels : Names(), options.keep.items,
                                  values_in_step(model, i, window))
                : others();
    const Names images = takes_strings(model, i) || model.inputs()[i].shape().size() < 4
                             ? Names()
                             : images_among(source, *open);
    if (images.size() > 1)
      refuse("input '{}' takes one image; pick it with --features from: {}", layers[i], join_first(images));
    // Where nothing else could be the input, the target images are their own.
    const bool has_no_other = open->empty() || (source.is_folder() && images_among(source, *open).empty());
    if (has_no_other && targets.size() == 1 && holds_images(source, targets[0][0])) *open = targets[0];
  }
  if (std::ranges::count(inputs, Names()) > 0) {
    refuse(
        "no field is left for input '{}'; name a field after it, or use --features or --text. There are: {}",
        layers[open - inputs.begin()], source.field_names());
  }
  return inputs;
}

std::string input_label(const Model& model, std::size_t input) {
  const Names& keys = Network::of(model).input_keys;
  return keys.empty() ? model.input_names()[input] : keys[input];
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

bool takes_ids(const Model& model, std::size_t input) {
  return embedding_size(model, input) > 0 || model.inputs()[input].dtype() == int32;
}

std::vector<Layer> layers_reached(const Model& model, std::size_t input) {
  std::set<const detail::LayerCall*> reached{&model.inputs()[input].call()};
  std::vector<Layer> layers;
  for (const detail::LayerCall* call : Network::of(model).calls) {
    const auto is_reached = [&](const Symbol& symbol) { return reached.contains(&symbol.call()); };
    if (std::ranges::none_of(call->inputs, is_reached)) continue;
    reached.insert(call);
    layers.push_back(call->layer);
  }
  return layers;
}

}  // namespace octavo
