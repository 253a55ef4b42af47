#include "train/checkpoints/identity.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/notice.h"
#include "data/stages/generated.h"
#include "io/files.h"
#include "io/standard_input.h"
#include "io/storage.h"
#include "keras/json.h"
#include "nn/network.h"
#include "nn/serialization.h"
#include "octavo/interop.h"
#include "preprocess/file_rows.h"
#include "tensor/host.h"
#include "tensor/random_state.h"
#include "tensor/variable_state.h"
#include "train/batches.h"

namespace octavo {
namespace {

/// Default names count the layers that a process has made, so they may differ between two runs.
/// Precision, and the fixed loss scale that serves it, change rounding only.
Config without_names(const Config& config) {
  if (!config.is_object()) return config;
  Config::Object kept;
  for (const auto& [key, value] : config.as_object()) {
    if (key != "name" && key != "dtype" && key != "loss_scale_factor")
      kept.emplace_back(key, without_names(value));
  }
  return kept;
}

std::int64_t checksum_of(const Config& config, std::int64_t before = 0) {
  const std::string text = to_python_json(config);
  return octavo::checksum_of(text.data(), std::ssize(text), before);
}

std::int64_t layers_checksum(const Layer& layer, std::int64_t sum = 0) {
  const Config options = Model::from_layer(layer) ? Config() : without_names(layer.get_config());
  sum = checksum_of(Config::List{layer.class_name(), options}, sum);
  for (const auto& [path, inner] : LayerInternals::nested_layers(layer)) sum = layers_checksum(inner, sum);
  return sum;
}

Config identify_scores(const CompileOptions& compiled) {
  Config::List scores{to_config(compiled.loss_weights)};
  for (const Loss& loss : compiled.loss.items) scores.push_back(without_names(serialize(loss)));
  for (const Metric& metric : joined(compiled.metrics, compiled.weighted_metrics))
    scores.emplace_back(metric.name());
  return checksum_of(scores);
}

/// A dataset is known by its length and its first element.
Config identify_dataset(const Dataset& dataset, bool is_repeatable) {
  const std::optional<detail::Element> first = is_repeatable ? dataset.stage().open(0)->next() : std::nullopt;
  return Config::List{dataset.cardinality(), first ? octavo::checksum_of(first->materialize()) : 0};
}

Config identify_data(const Model& model, const Data& data) {
  if (holds_arrays(data)) return octavo::checksum_of(flatten_batch(model, data, true));
  if (data.dataset) {
    const bool is_repeatable = current_seed().is_chosen || !current_seed().has_seeded_datasets;
    if (!is_repeatable)
      notice("call set_random_seed first, or a resumed run may see the dataset in another order");
    const bool is_generated = dynamic_cast<const detail::Generated*>(&data.dataset->stage()) != nullptr;
    return identify_dataset(*data.dataset, is_repeatable && !is_generated);
  }
  const RandomScope apart(0);  // or making these would change the seeds of the run's own datasets
  if (data.datasets_from_function)
    return identify_dataset(data.datasets_from_function({0, model.strategy().num_replicas_in_sync()}), true);
  Config::List sizes;
  for (const std::string& path : data.files->paths())
    sizes.emplace_back(is_remote(path) ? 0 : readable_file_size(openable_path(path)));
  return Config::List{checksum_of(sizes), identify_dataset(data.files->rows().batch(64), true)};
}

}  // namespace

Config identify_optimizer(const Model& model) {
  return checksum_of(without_names(serialize(model.optimizer())));
}

bool has_weights_among(const Model& model, const Tensors& saved) {
  std::set<std::int64_t> checksums;
  for (const Tensor& tensor : saved) checksums.insert(octavo::checksum_of(Tensors{tensor}));
  return std::ranges::all_of(model.weights(), [&](const Variable& weight) {
    // Only the first process is here, and reading a sharded table takes all.
    if (is_sharded(weight) && model.strategy().num_processes() > 1) return true;
    return checksums.contains(octavo::checksum_of(Tensors{weight.value()}));
  });
}

Config identify_run(const Model& model, const Data& training, const FitOptions& options) {
  Config::List class_weights{options.balance_classes};
  for (const auto& [label, weight] : options.class_weight)
    class_weights.emplace_back(Config::List{label, weight});
  const bool brings_batches = training.dataset || training.datasets_from_function;
  return Config::Object{
      {"model", layers_checksum(model)},
      {starting_weights_key, Network::of(model).loaded_weights_checksum},
      {"loss or other metrics", identify_scores(*model.compile_options())},
      {"optimizer or learning rate", identify_optimizer(model)},
      {"number of replicas or processes, which each have their own datasets",
       training.datasets_from_function
           ? Config(Config::List{model.strategy().num_replicas_in_sync(), model.strategy().num_processes()})
           : Config()},
      {"data set", identify_data(model, training)},
      {"batch size", brings_batches ? 0 : options.batch_size},
      {"number of steps per epoch", options.steps_per_epoch},
      {"choice of shuffling", shuffles(model, options) && !brings_batches},
      {"weighting of classes", class_weights}};
}

}  // namespace octavo
