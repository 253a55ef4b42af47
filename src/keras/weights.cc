#include "keras/weights.h"

#include <algorithm>

#include "base/notice.h"
#include "keras/legacy/weights.h"
#include "keras/optimizer_layout.h"
#include "keras/vocabularies.h"
#include "nn/network.h"
#include "nn/optimizers/loss_scale.h"
#include "nn/traced/recording.h"
#include "octavo/ops.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

void require_fit(const Hdf5Reader& file, const WeightSource& source) {
  concerning(fmt::format("weight '{}'", source.variable.name()), [&] {
    if (!file.paths().contains(source.path)) refuse("the weights have no '{}'", source.path);
    const Shape stored = file.shape(source.path);
    if (stored != source.shape)
      refuse("it has shape {} in the model, but {} in the weights", to_string(source.shape),
             to_string(stored));
  });
}

std::vector<WeightSource> find_in_folders(const Hdf5Reader& file, const Model& model, Problems& problems) {
  const std::vector<SavedWeight> weights = LayerInternals::saved_weights(model);
  if (!weights.empty() && !is_traced(model) && !file.paths().contains("layers"))
    refuse("these are not the weights of a Keras Sequential or Functional model");
  std::vector<WeightSource> sources;
  std::set<std::string> unused = file.paths();
  for (const SavedWeight& weight : weights) {
    sources.push_back({weight.path, weight.variable, weight.variable.shape()});
    unused.erase(weight.path);
  }
  if (const auto& recording = Network::of(model).recording) {
    for (const SavedWeight& other : recording->state) unused.erase(other.path);
    for (const std::string& path : recording->derived_paths) unused.erase(path);
    const auto is_absent = [&](const SavedWeight& weight) {
      return weight.path.starts_with("octavo/") && !file.paths().contains(weight.path);
    };
    if (std::ranges::any_of(weights, is_absent))
      refuse(
          "Keras saves some of this model's weights merged, as with LoRA; load the file in Keras, and call "
          "from_keras");
  }
  for (const std::string& path : unused) {
    if (is_layer_weight(path)) problems.add(fmt::format("the model has no place for the weight '{}'", path));
  }
  return sources;
}

LoadedValues read_values(const Hdf5Reader& file, const std::vector<WeightSource>& sources) {
  std::vector<std::string> paths;
  for (const WeightSource& source : sources) paths.push_back(source.path);
  file.require_stored_apart(paths);
  const OnHost on_host;
  LoadedValues loaded;
  for (const WeightSource& source : sources) {
    const Tensor stored = file.read(source.path, source.variable.dtype());
    loaded.variables.push_back(source.variable);
    loaded.values.push_back(source.convert ? source.convert(stored) : stored);
  }
  return loaded;
}

Variables trained_in_file_order(const Model& model) {
  Variables trained;
  for (const auto& [variable, owner] : legacy::weights_in_file_order(model)) {
    if (variable.trainable()) trained.push_back(variable);
  }
  return trained;
}

bool has_shapes_of(const Hdf5Reader& file, const std::vector<std::string>& paths, const Variables& state) {
  return std::ranges::equal(paths, state, [&](const std::string& path, const Variable& variable) {
    return file.shape(path) == variable.shape();
  });
}

void write_recorded_state(Hdf5Writer& file, const Recording& recording, bool has_other_optimizer) {
  for (const SavedWeight& other : recording.state) {
    if (!has_other_optimizer || !other.path.starts_with("optimizer/"))
      file.write(other.path, other.variable.value());
  }
  if (!recording.derived) return;
  const Tensors values = recording.derived->replay({});
  for (std::size_t i = 0; i < values.size(); ++i) file.write(recording.derived_paths[i], values[i]);
}

}  // namespace

Config keras_version_for(const Model& model) {
  const Config& source = Network::of(model).keras_version;
  return legacy::Version(source).is_early_3 ? source : written_keras_version;
}

void write_weights(const Model& model, const std::filesystem::path& path,
                   const std::vector<legacy::Rescaling>& rescalings) {
  Hdf5Writer file(path);
  file.add_group("vars");  // the model's own weights; Keras 3.4 and 3.5 need it even though it is empty
  for (const SavedWeight& weight : LayerInternals::saved_weights(model)) {
    Tensor value = weight.variable.value();
    for (const auto& [variable, factor] : rescalings) {
      if (variable.is(weight.variable)) value = value.to(Device()) * factor;
    }
    file.write(weight.path, value);
  }
  write_idf_weights(file, model);
  const auto& recording = Network::of(model).recording;
  const bool has_own_optimizer = model.compile_options() && recorded_steps(model) == nullptr;
  if (recording) write_recorded_state(file, *recording, has_own_optimizer);
  if (has_own_optimizer && rescalings.empty()) {
    const bool is_early_3 = legacy::Version(keras_version_for(model)).is_early_3;
    const Optimizer optimizer = model.optimizer();
    const Variables inner = saved_state(optimizer.inner_optimizer(), model.trainable_variables(), is_early_3,
                                        optimizer.has_dynamic_scale());
    const Variables state = joined(loss_scale_variables(optimizer), inner);
    for (std::size_t i = 0; i < state.size(); ++i) file.write(optimizer_path(i), state[i].value());
    // Keras reads the inner optimizer's state twice, and warns if either copy is missing.
    if (optimizer.has_dynamic_scale()) {
      for (std::size_t i = 0; i < inner.size(); ++i) file.write(inner_optimizer_path(i), inner[i].value());
    }
  }
  file.close();
}

void LoadedValues::assign() const {
  for (std::size_t i = 0; i < variables.size(); ++i) variables[i].assign(values[i]);
}

bool is_layer_weight(const std::string& path) {
  // A nested model that was once compiled by itself brings its own optimizer and metrics.
  const auto within = [&](const char* group) { return path.find(group) != std::string::npos; };
  return path.starts_with("layers/") && within("/vars/") && !within("/optimizer/") && !within("metrics/") &&
         !is_idf_weights(path);
}

LoadedValues read_layer_weights(const Hdf5Reader& file, const Model& model, const WeightOrder& order) {
  if (is_traced(model) && legacy::lists_weights(file))
    refuse("a traced model reads weights from a .keras or .weights.h5 file");
  const bool by_order =
      !is_traced(model) && (order.version.is_2 || order.as_listed || legacy::has_old_folders(file));
  const auto find = legacy::lists_weights(file) ? legacy::find_listed_weights
                    : by_order                  ? legacy::find_in_old_folders
                                                : find_in_folders;
  Problems problems;
  const std::vector<WeightSource> sources = find(file, model, problems);
  for (const WeightSource& source : sources) problems.attempt([&] { require_fit(file, source); });
  problems.refuse_if_any();
  return read_values(file, sources);
}

LoadedValues read_optimizer_state(const Hdf5Reader& file, const Model& model, const WeightOrder& order,
                                  bool was_scheduled) {
  const OptimizerPaths found = find_optimizer_state(file);
  const std::vector<std::string>& paths = found.inner;
  if (paths.empty()) return {};

  const Optimizer optimizer = model.optimizer().inner_optimizer();
  const Variables trained =
      order.version.is_2 || order.as_listed ? trained_in_file_order(model) : model.trainable_variables();
  if (order.version.is_2) return legacy::read_old_optimizer_state(file, paths, optimizer, trained);
  if (paths.size() > (was_scheduled ? 1U : 2U)) optimizer.build(trained);
  const auto state_for = [&](bool is_early_3, bool is_wrapped) {
    Variables state = saved_state(optimizer, trained, is_early_3, is_wrapped);
    // A number that replaces a schedule has a variable of its own, which the file lacks.
    if (was_scheduled && !optimizer.definition().learning_rate.schedule) state.erase(state.begin() + 1);
    return state;
  };
  // An optimizer that was built before it was wrapped keeps all its state.
  const bool is_short = !found.loss_scale.empty() && paths.size() < state_for(false, false).size();
  // A file of weights alone does not name its Keras, so the shapes have the last word.
  Variables state = state_for(order.version.is_early_3, is_short);
  if (!has_shapes_of(file, paths, state)) state = state_for(!order.version.is_early_3, is_short);

  LoadedValues loaded = read_optimizer_variables(file, paths, state);
  if (loaded.values.empty()) return loaded;
  if (is_short) legacy::add_momentum_product(optimizer, loaded);
  const Variables scale = loss_scale_variables(model.optimizer());
  if (scale.size() != found.loss_scale.size()) return loaded;  // the rest is good with or without a scale
  const LoadedValues scaling = read_optimizer_variables(file, found.loss_scale, scale);
  return {joined(loaded.variables, scaling.variables), joined(loaded.values, scaling.values)};
}

LoadedValues read_recorded_state(const Hdf5Reader& file, const Model& model) {
  std::vector<WeightSource> sources;
  for (const SavedWeight& other : Network::of(model).recording->state) {
    const Shape& shape = other.variable.shape();
    if (file.paths().contains(other.path) && file.shape(other.path) == shape)
      sources.push_back({other.path, other.variable, shape});
  }
  return read_values(file, sources);
}

LoadedValues read_optimizer_variables(const Hdf5Reader& file, const std::vector<std::string>& paths,
                                      const Variables& state) {
  std::vector<WeightSource> sources;
  for (std::size_t i = 0; i < std::min(paths.size(), state.size()); ++i) {
    if (file.shape(paths[i]) == state[i].shape()) sources.push_back({paths[i], state[i], state[i].shape()});
  }
  if (sources.size() == paths.size() && sources.size() == state.size()) return read_values(file, sources);
  notice(
      fmt::format("the saved optimizer state ({} variables) does not fit the optimizer ({}), and is skipped",
                  paths.size(), state.size()));
  return {};
}

}  // namespace octavo
