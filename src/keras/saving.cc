#include <algorithm>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "io/files.h"
#include "keras/compile_config.h"
#include "keras/known_options.h"
#include "keras/legacy/weights.h"
#include "keras/model_file.h"
#include "keras/optimizer_layout.h"
#include "keras/read_model.h"
#include "keras/vocabularies.h"
#include "nn/network.h"
#include "nn/optimizers/loss_scale.h"
#include "nn/serialization.h"
#include "nn/traced/recording.h"
#include "octavo/ops.h"
#include "tensor/host.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

/// Weights from a Keras 3 model suit Keras 3's hard_sigmoid, as `Model::save` made them do.
void undo_rescaling(LoadedValues& weights, const Model& model) {
  const std::vector<legacy::Rescaling> rescalings = legacy::hard_sigmoid_rescalings(model);
  if (!rescalings.empty()) notice("weights from a Keras 3 model are rescaled for Keras 2's hard_sigmoid");
  for (const auto& [variable, factor] : rescalings) {
    for (std::size_t i = 0; i < weights.values.size(); ++i) {
      if (weights.variables[i].is(variable)) weights.values[i] = weights.values[i] / factor;
    }
  }
}

/// The layer and all those inside it.
std::vector<Layer> all_layers(const Layer& layer) {
  std::vector<Layer> found{layer};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const auto& [path, inner] : LayerInternals::nested_layers(found[next])) found.push_back(inner);
  }
  return found;
}

/// A file of weights alone cannot say which hard_sigmoid it suits.
void warn_of_old_slope(const Model& model) {
  const auto has_old_slope = [](const Layer& layer) {
    const Config options = layer.get_config();
    return legacy::with_new_hard_sigmoid(options) != options;
  };
  if (std::ranges::none_of(all_layers(model), has_old_slope)) return;
  notice(
      "this model has Keras 2's hard_sigmoid, so it cannot exchange a .weights.h5 file with its converted "
      "copy");
}

void warn_of_old_masks(const Model& model) {
  const std::vector<Layer> layers = all_layers(model);
  std::vector<std::string> names;
  for (const Layer& layer : layers) {
    if (LayerInternals::keras_2_masks(layer.definition())) names.push_back(layer.name());
  }
  const auto makes_mask = [](const Layer& layer) {
    return layer.class_name() == "Masking" ||
           (layer.class_name() == "Embedding" && layer.get_config()["mask_zero"] == true);
  };
  if (names.empty() || std::ranges::none_of(layers, makes_mask)) return;
  notice(fmt::format(
      "Octavo keeps Keras 2's rules for masks in {}; Keras 3 has others, so its outputs may differ",
      join_first(names)));
}

/// Of several processes the first writes, once all have handed in their shards.
bool is_the_writer(const Model& model) {
  if (model.strategy().num_processes() == 1) return true;
  const Variables state =
      model.compile_options() ? model.optimizer().variables(model.trainable_variables()) : Variables();
  for (const Variable& variable : joined(model.weights(), state)) {
    if (is_sharded(variable)) variable.value();
  }
  return model.strategy().is_chief();
}

/// As it is for outputs in an OrderedDict, which a file turns into a dict whose keys are sorted.
bool is_listed_out_of_order(const Model& model) {
  return !std::ranges::equal(legacy::weights_in_file_order(model), model.weights(),
                             [](const auto& listed, const Variable& own) { return listed.variable.is(own); });
}

/// Keras's config has the optimizer that `compile` was given, so only the state shows whether it was wrapped.
void scale_loss_as_saved(const Model& model, const Hdf5Reader& file) {
  const OptimizerPaths saved = find_optimizer_state(file);
  const bool was_wrapped = !saved.loss_scale.empty();
  CompileOptions options = *model.compile_options();
  if (saved.inner.empty() || was_wrapped == options.optimizer.has_dynamic_scale()) return;
  options.optimizer = options.optimizer.inner_optimizer();
  if (was_wrapped) options.optimizer = LossScaleOptimizer(options.optimizer);
  options.auto_scale_loss = was_wrapped;
  model.compile(options);
}

/// Steps that the model is no longer compiled with are left out.
Config traced_member_of(const Model& model) {
  if (!is_traced(model)) return {};
  Config traced = Network::of(model).recording->traced;
  if (recorded_steps(model) == nullptr && model.compile_options()) traced.set("steps", Config());
  return traced;
}

struct StateOptions {
  bool wanted, was_scheduled;
  bool is_own_file = false;  // whether the model was read from the same file
};

void load_variables(const Model& model, const fs::path& path, const StateOptions& state) {
  const ModelFile file(path);
  const Config recorded = file.read_version();
  const legacy::Version version(recorded.is_null() ? keras_version_for(model) : recorded);
  const WeightOrder order{version, state.is_own_file && !is_traced(model) && is_listed_out_of_order(model)};
  const Hdf5Reader arrays = file.open_weights();
  LoadedValues weights = read_layer_weights(arrays, model, order);
  if (file.is_archive() && !version.is_2) undo_rescaling(weights, model);
  if (path.string().ends_with(".weights.h5")) warn_of_old_slope(model);
  // A vocabulary belongs with the embedding that was trained on it, so it comes with the weights.
  Config preprocessing = file.read_preprocessing();
  const LoadedVocabularies vocabularies = read_vocabularies(file, arrays, model);
  if (state.wanted && recorded_steps(model) == nullptr) {
    if (state.is_own_file && !version.is_2) scale_loss_as_saved(model, arrays);
    read_optimizer_state(arrays, model, order, state.was_scheduled).assign();
  }
  if (is_traced(model)) read_recorded_state(arrays, model).assign();
  weights.assign();
  vocabularies.assign();
  Network::of(model).loaded_weights_checksum = checksum_of(weights.values);
  if (!preprocessing.is_null()) Network::of(model).preprocessing = std::move(preprocessing);
}

}  // namespace

Model load_model(const fs::path& path, const LoadOptions& options) {
  const CompileOverrides& overrides = options.overrides;
  const ModelFile file = concerning(path.string(), [&] { return ModelFile(path); });
  const Config config = concerning(path.string(), [&] { return file.read_config(); });
  Model model = concerning(path.string(), [&] { return read_model(config, options, file.read_traced()); });
  Network::of(model).preprocessing = concerning(path.string(), [&] { return file.read_preprocessing(); });

  const fs::path& weights_path = options.weights.empty() ? path : options.weights;
  if (options.weights.empty() && !file.has_weights()) {
    notice(fmt::format("{} holds no weights, so the model starts from its initializers", path.string()));
  } else {
    const Config& compiled = config["compile_config"];
    const Config& optimizer =
        compiled["optimizer"].is_null() ? compiled["optimizer_config"] : compiled["optimizer"];
    const Config& inner =
        is_loss_scale_object(optimizer) ? optimizer["config"]["inner_optimizer"] : optimizer;
    const StateOptions state{
        .wanted = model.compile_options() && !overrides.optimizer && !optimizer.is_null(),
        .was_scheduled = inner["config"]["learning_rate"].is_object(),
        .is_own_file = options.weights.empty()};
    concerning(weights_path.string(), [&] { load_variables(model, weights_path, state); });
  }
  if (model.compile_options() && overrides.learning_rate)
    model.optimizer().set_learning_rate(*overrides.learning_rate);
  return model;
}

void Model::load_weights(const fs::path& path) const {
  const StateOptions state{.wanted = compile_options() && optimizer().built(), .was_scheduled = false};
  concerning(path.string(), [&] { load_variables(*this, path, state); });
}

void Model::save(const fs::path& path) const {
  if (!is_the_writer(*this)) return;
  require_model_target(path);
  const std::vector<legacy::Rescaling> rescalings = legacy::hard_sigmoid_rescalings(*this);
  const Network& network = Network::of(*this);
  Config config = is_traced(*this) ? network.recording->keras_config : write_architecture(*this);
  warn_of_old_masks(*this);
  if (!rescalings.empty()) {
    config = legacy::with_new_hard_sigmoid(config);
    notice(fmt::format(
        "Keras 3's hard_sigmoid is flatter than Keras 2's, so {} gets weights that are rescaled to give "
        "the same outputs, and no optimizer state",
        path.string()));
  }
  if (!is_traced(*this)) config = without_unknown_defaults(config, network.known_options);
  if (compile_options() && recorded_steps(*this) == nullptr) {
    const Config compiled = write_compile_config(*compile_options(), *this);
    config.set("compile_config", without_unknown_defaults(compiled, network.known_options));
  } else if (is_traced(*this) && !compile_options()) {
    config.set("compile_config", Config::Object{});
  }
  write_keras_archive(path, config, keras_version_for(*this), network.preprocessing, traced_member_of(*this),
                      vocabulary_files(*this),
                      [&](const fs::path& weights) { write_weights(*this, weights, rescalings); });
}

void Model::save_weights(const fs::path& path) const {
  if (!is_the_writer(*this)) return;
  const bool listed = path.extension() == ".h5" && !path.string().ends_with(".weights.h5");
  if (listed && is_traced(*this))
    refuse("cannot write '{}': a traced model's weights go in a .weights.h5 file", path.string());
  require_model_target(path, listed ? ".h5" : ".weights.h5");
  if (!listed) warn_of_old_slope(*this);
  replace_file(path, [&](const fs::path& temporary) {
    if (listed) {
      legacy::write_listed_weights(*this, temporary);
    } else {
      write_weights(*this, temporary);
    }
  });
}

}  // namespace octavo
