#include "octavo/model.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "distribute/scope.h"
#include "nn/losses/common.h"
#include "nn/network.h"
#include "nn/outputs.h"
#include "nn/serialization.h"
#include "nn/traced/recording.h"
#include "octavo/interop.h"

namespace octavo {
namespace {

std::vector<std::string> names_of(const Symbols& symbols) {
  std::vector<std::string> names;
  for (const Symbol& symbol : symbols) names.push_back(symbol.call().layer.name());
  return names;
}

Symbol chain(Symbol symbol, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) symbol = layer(symbol);
  return symbol;
}

/// Puts losses that name their outputs in the outputs' order.
std::vector<Loss> in_output_order(const std::vector<Loss>& losses, const Model& model) {
  if (std::ranges::all_of(losses, &std::string::empty, &Loss::output)) return losses;
  const std::vector<std::string> labels = output_labels(model), names = model.output_names();
  std::vector<Loss> ordered(labels.size(), NoLoss());
  for (const Loss& loss : losses) {
    if (loss.output().empty()) refuse("either every loss names its output, or none does");
    const std::vector<std::string>& known = std::ranges::count(labels, loss.output()) > 0 ? labels : names;
    if (std::ranges::count(known, loss.output()) == 0)
      refuse("a loss is for output '{}', but the outputs are {}", loss.output(), join(labels));
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (known[i] != loss.output()) continue;
      if (!is_no_loss(ordered[i])) refuse("output '{}' is given two losses", loss.output());
      ordered[i] = loss.on_output("");
    }
  }
  return ordered;
}

bool ends_in_sigmoid(const Symbol& output) {
  const Layer& layer = output.call().layer;
  if (const std::optional<Model> inner = Model::from_layer(layer))
    return std::ranges::all_of(inner->outputs(), ends_in_sigmoid);
  return !is_operation(layer) && layer.get_config()["activation"] == "sigmoid";
}

bool has_recorded_optimizer(const Network& network, const CompileOptions& options) {
  const Recording* recording = network.recording.get();
  return recording != nullptr && recording->optimizer &&
         recording->optimizer->shared() == options.optimizer.shared();
}

}  // namespace

const RecordedSteps* recorded_steps(const Model& model) {
  const Network& network = Network::of(model);
  const bool uses_them =
      network.compiled && has_recorded_optimizer(network, *network.compiled) && network.recording->steps;
  return uses_them ? &*network.recording->steps : nullptr;
}

Model::Model(const OneOrMore<Symbol>& inputs, const OneOrMore<Symbol>& outputs, const ModelOptions& options)
    : Layer(Network(false), options.name) {
  Network::of(*this).wire(inputs.items, outputs.items);
}

std::optional<Model> Model::from_layer(const Layer& layer) {
  if (dynamic_cast<const Network*>(&layer.definition()) == nullptr) return std::nullopt;
  return Model(layer);
}

const std::vector<Layer>& Model::layers() const { return Network::of(*this).layers; }
const Symbols& Model::inputs() const { return Network::of(*this).inputs; }
const Symbols& Model::outputs() const { return Network::of(*this).outputs; }
std::vector<std::string> Model::input_names() const { return names_of(inputs()); }
std::vector<std::string> Model::output_names() const { return names_of(outputs()); }
const Strategy& Model::strategy() const { return Network::of(*this).strategy; }
const std::optional<CompileOptions>& Model::compile_options() const { return Network::of(*this).compiled; }

Layer Model::get_layer(const std::string& name) const {
  std::vector<std::string> names;
  for (const Layer& layer : layers()) {
    if (layer.name() == name) return layer;
    names.push_back(layer.name());
  }
  refuse("model '{}' has no layer named '{}'; it has {}", this->name(), name, join(names));
}

void Model::compile(const CompileOptions& options) const {
  CompileOptions own = options;
  own.loss = in_output_order(options.loss.items, *this);
  const std::size_t count = outputs().size(), losses = own.loss.items.size();
  if (std::ranges::all_of(own.loss.items, is_no_loss))
    refuse("model '{}' needs a loss, such as \"mse\"", name());
  if (losses != 1 && losses != count)
    refuse("model '{}' has {} outputs, but was given {} losses", name(), count, losses);
  if (!options.loss_weights.empty() && options.loss_weights.size() != count) {
    refuse("model '{}' has {} outputs, but was given {} loss weights", name(), count,
           options.loss_weights.size());
  }
  if (options.steps_per_execution < 0)
    refuse("steps_per_execution cannot be {}", options.steps_per_execution);
  const std::vector<std::string> labels = output_labels(*this);
  for (auto* metrics : {&own.metrics, &own.weighted_metrics}) {
    for (Metric& metric : *metrics) {
      if (const auto key = std::ranges::find(labels, metric.output());
          key != labels.end() && std::ranges::count(output_names(), *key) == 0)
        metric = metric.on_output(output_names()[key - labels.begin()]);
      if (metric.output().empty() || std::ranges::count(output_names(), metric.output()) > 0) continue;
      refuse("metric '{}' is for output '{}', but the outputs are {}", metric.name(), metric.output(),
             join(output_names()));
    }
  }
  Network& network = Network::of(*this);
  if (network.recording && network.recording->traced["own_steps"] == true &&
      !has_recorded_optimizer(network, own))
    refuse(
        "model '{}' has a training step or a loss of its own in Python; compile it in Keras, and trace it "
        "again",
        name());
  const auto& earlier = own.optimizer.definition().model_;
  if (earlier && earlier->lock() != shared()) own.optimizer = own.optimizer.fresh_copy();
  own.optimizer.definition().model_ = shared();
  if (own.auto_scale_loss && !own.optimizer.has_dynamic_scale() && computes_in_float16(*this))
    own.optimizer = LossScaleOptimizer(own.optimizer);
  network.compiled = std::move(own);
  network.trainer = nullptr;
  if (const Strategy* scoped = scoped_strategy()) network.strategy = *scoped;
}

Optimizer Model::optimizer() const {
  if (!compile_options()) refuse("model '{}' has no loss or optimizer; compile it first", name());
  return compile_options()->optimizer;
}

bool computes_in_float16(const Layer& layer) {
  return layer.definition().compute_dtype() == float16 ||
         std::ranges::any_of(LayerInternals::nested_layers(layer),
                             [](const auto& nested) { return computes_in_float16(nested.second); });
}

const Loss& loss_of_output(const Model& model, std::size_t output) {
  model.optimizer();  // refuses a model that is not compiled
  const std::vector<Loss>& losses = model.compile_options()->loss.items;
  return losses[losses.size() == 1 ? 0 : output];
}

const std::vector<std::string>& input_keys(const Model& model) { return Network::of(model).input_keys; }

const std::vector<std::string>& output_keys(const Model& model) { return Network::of(model).output_keys; }

bool takes_wide_integers(const Model& model, std::size_t input) {
  const Network& network = Network::of(model);
  return network.host_inputs.contains(input) &&
         network.inputs[input].call().layer.get_config()["dtype"] == "int64";
}

LossTargets loss_targets(const Model& model, std::size_t output) {
  if (!model.compile_options()) return {};
  LossTargets targets = loss_of_output(model, output).definition().targets();
  // Its scores are all above 0, whatever the loss takes them for.
  if (ends_in_sigmoid(model.outputs()[output])) targets.threshold = 0.5;
  return targets;
}

std::vector<std::size_t> scored_outputs(const Model& model) {
  const std::optional<CompileOptions>& options = model.compile_options();
  const std::vector<std::string> names = model.output_names();
  std::vector<std::size_t> scored;
  const RecordedSteps* steps = recorded_steps(model);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (steps != nullptr) {
      if (std::cmp_less(i, steps->target_count)) scored.push_back(i);
      continue;
    }
    const auto watches = [&](const Metric& metric) {
      return metric.output().empty() || metric.output() == names[i];
    };
    if (!options || !is_no_loss(loss_of_output(model, i)) || std::ranges::any_of(options->metrics, watches) ||
        std::ranges::any_of(options->weighted_metrics, watches))
      scored.push_back(i);
  }
  return scored;
}

Sequential::Sequential(const Input& input, const std::vector<Layer>& layers, const ModelOptions& options)
    : Model(Layer(Network(true), options.name)) {
  Network::of(*this).wire({input}, {chain(input, layers)});
}

void Sequential::add(const Layer& layer) const {
  Network& network = Network::of(*this);
  network.wire(Symbols(network.inputs), {layer(network.outputs)});
  network.compiled.reset();
  network.trainer = nullptr;
}

}  // namespace octavo
