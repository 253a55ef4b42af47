#include "keras/read_model.h"

#include "keras/compile_config.h"
#include "keras/known_options.h"
#include "keras/legacy/upgrade.h"
#include "nn/network.h"
#include "nn/serialization.h"
#include "nn/structure.h"
#include "nn/traced/recording.h"
#include "nn/traced/traced_model.h"

namespace octavo {
namespace {

/// What can be said of a compile config where there is no model to compile.
void check_classes(const Config& config, const CompileOverrides& overrides, Problems& problems) {
  const auto check = [&](const char* key, const auto& deserialize_one) {
    for (const Config* leaf : leaves_of(config[key])) {
      if (!leaf->is_null()) problems.attempt([&] { concerning(key, [&] { deserialize_one(*leaf); }); });
    }
  };
  if (!overrides.optimizer && !overrides.learning_rate) check("optimizer", deserialize_optimizer);
  if (overrides.loss.items.empty()) check("loss", deserialize_loss);
  if (overrides.metrics) return;
  check("metrics", deserialize_metric);
  check("weighted_metrics", deserialize_metric);
}

/// The losses are named only so that targets can be read from files.
void compile_with_recorded_steps(const Model& model, CompileOverrides overrides) {
  if (overrides.optimizer || overrides.metrics || !overrides.loss.items.empty())
    refuse(
        "its optimizer, loss and metrics are part of a traced step; change them in Keras, and trace it "
        "again");
  const Recording& recording = *Network::of(model).recording;
  overrides.optimizer = recording.optimizer;
  const auto compiled = read_compile_config(recording.traced["steps"]["compile"], model, overrides);
  if (!compiled) refuse("its traced steps name no loss");
  model.compile(*compiled);
}

}  // namespace

Model read_model(const Config& saved, const LoadOptions& options, const Config& traced) {
  Problems problems;
  std::optional<Model> model;
  Config::List upgraded;
  problems.attempt([&] {
    model = traced.is_null()
                ? read_architecture(upgraded.emplace_back(legacy::upgrade_architecture(saved)), problems)
                : read_traced_model(traced, saved);
  });
  if (options.compile) {
    problems.attempt([&] {
      if (model && !traced["steps"].is_null()) return compile_with_recorded_steps(*model, options.overrides);
      const Config& config =
          upgraded.emplace_back(legacy::upgrade_compile_config(saved, !options.overrides.optimizer));
      if (!model) return check_classes(config, options.overrides, problems);
      if (const auto compiled = read_compile_config(config, *model, options.overrides))
        model->compile(*compiled);
    });
  }
  problems.refuse_if_any();
  Network::of(*model).keras_version = saved["keras_version"];
  // What Keras 2 knew says nothing of the Keras 3 that will load the result.
  if (!legacy::Version(saved["keras_version"]).is_2)
    Network::of(*model).known_options = options_in(std::move(upgraded));
  return *model;
}

}  // namespace octavo
