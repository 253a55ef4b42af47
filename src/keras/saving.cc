#include "base/fail.h"
#include "base/files.h"
#include "base/notice.h"
#include "keras/compile_config.h"
#include "keras/model_file.h"
#include "keras/weights.h"
#include "nn/network.h"
#include "nn/serialization.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

/// The variables that the file's optimizer state belongs in.
Variables saved_state_of(const Model& model, const Config& compile_config, const Hdf5Reader& file) {
  const Optimizer optimizer = model.optimizer();
  const Variables trained = model.trainable_variables();
  const bool was_scheduled = compile_config["optimizer"]["config"]["learning_rate"].is_object();
  if (count_optimizer_variables(file) > (was_scheduled ? 1U : 2U)) optimizer.build(trained);
  Variables state = optimizer.variables(trained);
  // A number that replaces a schedule has a variable of its own, which the file lacks.
  if (was_scheduled && !optimizer.definition().learning_rate.schedule) state.erase(state.begin() + 1);
  return state;
}

/// A vocabulary belongs with the embedding that was trained on it, so it comes with the weights.
void adopt_preprocessing(const Model& model, const fs::path& path) {
  Config found = ModelFile(path).read_preprocessing();
  if (!found.is_null()) Network::of(model).preprocessing = std::move(found);
}

}  // namespace

Model load_model(const fs::path& path, const LoadOptions& options) {
  const CompileOverrides& overrides = options.overrides;
  const ModelFile file = concerning(path.string(), [&] { return ModelFile(path); });
  const Config config = concerning(path.string(), [&] { return file.read_config(); });
  Model model = concerning(path.string(), [&] { return read_architecture(config); });
  concerning(path.string(), [&] { adopt_preprocessing(model, path); });
  const Config& compile_config = config["compile_config"];
  if (options.compile) {
    concerning(path.string(), [&] {
      if (const auto compiled = read_compile_config(compile_config, model, overrides))
        model.compile(*compiled);
    });
  }

  const fs::path& weights_path = options.weights.empty() ? path : options.weights;
  if (options.weights.empty() && !file.has_weights()) {
    notice(fmt::format("{} holds no weights, so the model starts from its initializers", path.string()));
  } else {
    concerning(weights_path.string(), [&] {
      const Hdf5Reader weights = ModelFile(weights_path).open_weights();
      read_layer_weights(weights, model).assign();
      if (!options.weights.empty()) adopt_preprocessing(model, weights_path);
      if (model.compile_options() && !overrides.optimizer && !compile_config["optimizer"].is_null()) {
        read_optimizer_state(weights, saved_state_of(model, compile_config, weights)).assign();
      }
    });
  }
  if (model.compile_options() && overrides.learning_rate)
    model.optimizer().set_learning_rate(*overrides.learning_rate);
  return model;
}

void Model::load_weights(const fs::path& path) const {
  concerning(path.string(), [&] {
    const Hdf5Reader file = ModelFile(path).open_weights();
    const LoadedValues weights = read_layer_weights(file, *this);
    if (compile_options() && optimizer().built()) {
      read_optimizer_state(file, optimizer().variables(trainable_variables())).assign();
    }
    adopt_preprocessing(*this, path);
    weights.assign();
  });
}

void Model::save(const fs::path& path) const {
  require_model_target(path);
  Config config = write_architecture(*this);
  if (compile_options()) config.set("compile_config", write_compile_config(*compile_options(), *this));
  write_keras_archive(path, config, Network::of(*this).preprocessing,
                      [&](const fs::path& weights) { write_weights(*this, weights); });
}

void Model::save_weights(const fs::path& path) const {
  require_model_target(path, ".weights.h5");
  replace_file(path, [&](const fs::path& temporary) { write_weights(*this, temporary); });
}

}  // namespace octavo
