#include "train/trainer.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "nn/losses/common.h"
#include "nn/outputs.h"
#include "nn/serialization.h"
#include "nn/traced/recorded_steps.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/function_state.h"
#include "train/batch_parts.h"
#include "train/host_stage.h"

namespace octavo {
namespace {

Tensor sample_weight_of(const Data& batch, std::size_t output) {
  return batch.output_sample_weights.empty() ? batch.sample_weight : batch.output_sample_weights.at(output);
}

const Tensor& target_of(const Data& batch, std::size_t output) {
  if (output >= batch.y.size() || !batch.y[output].defined()) refuse("output {} has no target", output);
  return batch.y[output];
}

}  // namespace

Trainer::Trainer(Network& network)
    : train_step(function([this](const Tensors& batch) { train(batch); }, "train_step")),
      test_step(function([this](const Tensors& batch) { test(batch); }, "test_step")),
      predict_step(function([this](const Tensors& batch) { return predict(batch); }, "predict_step")),
      predictor(network, Access::state(predict_step)),
      model_(*Model::from_layer(Layer(std::shared_ptr<LayerDefinition>(std::shared_ptr<void>(), &network)))),
      recorded_(recorded_steps(model_)) {
  if (!network.compiled) return;
  if (recorded_ != nullptr) {
    for (const Metric& log : recorded_->logs(true)) logs_.add({log.name(), log});
    for (const Metric& log : recorded_->logs(false)) recorded_test_logs_.add({log.name(), log});
    return;
  }
  logs_.add({"loss", loss_});
  for (std::size_t i = 0; i < network.outputs.size(); ++i) {
    if (!is_no_loss(loss_of_output(model_, i))) output_losses_.try_emplace(i);
  }
  if (output_losses_.size() > 1) {
    for (const auto& [output, tracker] : output_losses_)
      logs_.add({output_labels(model_)[output] + "_loss", tracker});
  }
  add_compiled_metrics(network.compiled->metrics, false);
  add_compiled_metrics(network.compiled->weighted_metrics, true);
  for (const Metric& metric : network.extra_metrics) logs_.add({metric.name(), metric});
}

std::shared_ptr<Trainer> Trainer::of(const Model& model) {
  static std::mutex mutex;  // several threads may predict with one model
  const std::lock_guard lock(mutex);
  Network& network = Network::of(model);
  if (!network.trainer) network.trainer = std::make_shared<Trainer>(network);
  return network.trainer;
}

void Trainer::add_compiled_metrics(const std::vector<Metric>& metrics, bool weighted) {
  const std::vector<std::string> outputs = model_.output_names(), labels = output_labels(model_);
  for (const Metric& metric : metrics) {
    const bool shared = outputs.size() > 1 && metric.output().empty();
    for (std::int64_t i = 0; i < std::ssize(outputs); ++i) {
      if (!metric.output().empty() && metric.output() != outputs[i]) continue;
      const std::string prefix = outputs.size() > 1 ? labels[i] + "_" : "";
      const bool repeats =
          weighted && std::ranges::count(logs_.entries(), prefix + metric.name(), &LogBook::Entry::name) > 0;
      logs_.add({prefix + (repeats ? "weighted_" : "") + metric.name(),
                 shared ? deserialize_metric(serialize_metric(metric)) : metric, i, weighted});
    }
  }
}

Tensor Trainer::compute_loss(const Data& batch, const Tensors& y_pred) const {
  model_.optimizer();  // refuses a model that is not compiled
  if (recorded_ != nullptr) refuse("the loss of model '{}' is part of its traced step", model_.name());
  const CompileOptions& options = *model_.compile_options();
  const std::size_t outputs = model_.outputs().size();
  if (batch.y.size() != outputs || y_pred.size() != outputs) {
    refuse("the loss needs {} target(s) and prediction(s), but was given {} and {}", outputs, batch.y.size(),
           y_pred.size());
  }
  const NameScope scope("loss");
  // Each replica holds a share of the batch's loss, and the logs weigh a batch by its rows. The totals
  // must not depend on the number of replicas, which may change in the middle of an epoch.
  const auto log = [&](const Mean& tracker, const Tensor& share) {
    tracker.update_state(share * replica_count(), global_row_count(y_pred[0]) / replica_count());
  };
  Tensor total;
  for (const auto& [i, tracker] : output_losses_) {
    Tensor loss = loss_of_output(model_, i)(target_of(batch, i), y_pred[i], sample_weight_of(batch, i));
    if (loss.rank() > 0) refuse("a compiled loss must give one number, so its reduction cannot be 'none'");
    if (output_losses_.size() > 1) log(tracker, loss);
    if (!options.loss_weights.empty()) loss = loss * options.loss_weights[i];
    total = total.defined() ? total + loss : loss;
  }
  for (const Tensor& penalty : model_.losses()) total = total + penalty;
  log(loss_, total);
  return total;
}

void Trainer::update_metrics(const Data& batch, const Tensors& y_pred) const {
  for (const LogBook::Entry& entry : logs_.entries()) {
    if (entry.output == none) continue;
    entry.metric.update_state(target_of(batch, entry.output), y_pred.at(entry.output),
                              entry.weighted ? sample_weight_of(batch, entry.output) : Tensor());
  }
}

Tensor Trainer::forward(const Data& batch, bool training) const {
  const Tensors y_pred = model_.call(batch.x, {.training = training});
  Tensor loss = compute_loss(batch, y_pred);
  update_metrics(batch, y_pred);
  return loss;
}

void Trainer::train(const Tensors& given) const {
  FedResults fed;
  const Tensors batch = feed_host_layers(model_, given, fed);
  if (recorded_ != nullptr) {
    recorded_->run(true, batch);
  } else {
    update_weights(unflatten_batch(model_, batch));
  }
  // A running mean that has once left the finite numbers never returns to them.
  Tensor size = 0.0;
  for (const LogBook::Entry& entry : logs_.entries()) {
    if (recorded_ != nullptr ? entry.name.ends_with("loss") : entry.name == "loss")
      size = size + sum(abs(entry.metric.result()));
  }
  finite_steps.assign_add(cast(size <= std::numeric_limits<float>::max(), int32));
}

void Trainer::test(const Tensors& given) const {
  FedResults fed;
  const Tensors batch = feed_host_layers(model_, given, fed);
  if (recorded_ != nullptr) return recorded_->run(false, batch);
  forward(unflatten_batch(model_, batch), false);
}

void Trainer::update_weights(const Data& batch) const {
  if (const Model::TrainStep& custom = Network::of(model_).train_step) {
    custom(model_, batch);
    return;
  }
  const Variables variables = model_.trainable_variables();
  if (variables.empty()) refuse("model '{}' has no trainable weights", model_.name());
  const Optimizer optimizer = model_.optimizer();
  optimizer.apply(gradients(optimizer.scale_loss(forward(batch, true)), variables), variables);
}

Tensors Trainer::predict(const Tensors& given) const {
  FedResults fed;
  const Tensors batch = feed_host_layers(model_, given, fed);
  Tensors outputs = model_.call(input_parts(model_, batch));
  for (Tensor& output : outputs) {
    if (is_floating(output.dtype())) output = cast(output, float32);
  }
  return outputs;
}

void Trainer::reset_metrics(bool training) const {
  logs(training).reset();
  if (recorded_ != nullptr) recorded_->reset_metrics();
}

void Trainer::finalize_variable_values() const {
  if (recorded_ != nullptr) return recorded_->finalize_variable_values();
  model_.optimizer().finalize_variable_values(model_.trainable_variables());
}

Direction Trainer::direction_of(const std::string& log_name) const {
  const Direction direction = logs(true).direction_of(log_name);
  return direction == Direction::unknown ? logs(false).direction_of(log_name) : direction;
}

std::vector<std::string> log_names(const Model& model, bool training) {
  model.optimizer();  // refuses a model that is not compiled
  std::vector<std::string> names;
  for (const LogBook::Entry& entry : Trainer::of(model)->logs(training).entries())
    names.push_back(entry.name);
  return names;
}

std::vector<Variables> log_variables(const Model& model) {
  std::vector<Variables> variables;
  for (const LogBook::Entry& entry : Trainer::of(model)->logs(true).entries())
    variables.push_back(entry.metric.definition().variables());
  return variables;
}

void Model::set_train_step(TrainStep step, std::vector<Metric> extra_metrics) const {
  Network& network = Network::of(*this);
  network.train_step = std::move(step);
  network.extra_metrics = std::move(extra_metrics);
  network.trainer = nullptr;
}

Tensor Model::compute_loss(const Data& batch, const OneOrMore<Tensor>& y_pred) const {
  return Trainer::of(*this)->compute_loss(batch, y_pred.items);
}

void Model::update_metrics(const Data& batch, const OneOrMore<Tensor>& y_pred) const {
  Trainer::of(*this)->update_metrics(batch, y_pred.items);
}

}  // namespace octavo
