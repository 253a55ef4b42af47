#include "train/trainer.h"

#include <algorithm>

#include "base/fail.h"
#include "nn/serialization.h"
#include "octavo/ops.h"
#include "octavo/replica.h"
#include "tensor/trace.h"

namespace octavo {

Trainer::Trainer(Network& network)
    : train_step(function([this](const Tensors& batch) { train(unpack(batch)); }, "train_step")),
      test_step(function([this](const Tensors& batch) { forward(unpack(batch), false); }, "test_step")),
      predict_step(function([this](const Tensors& batch) { return predict(batch); }, "predict_step")),
      model_(*Model::from_layer(Layer(std::shared_ptr<LayerDefinition>(std::shared_ptr<void>(), &network)))),
      results_(function([this] { return metric_results(); }, "metric_results")) {
  if (!network.compiled) return;
  add_logged("loss", loss_);
  if (network.outputs.size() > 1) {
    for (const std::string& name : output_labels(model_))
      add_logged(name + "_loss", output_losses_.emplace_back());
  }
  add_compiled_metrics(network.compiled->metrics, false);
  add_compiled_metrics(network.compiled->weighted_metrics, true);
  for (const Metric& metric : network.extra_metrics) add_logged(metric.name(), metric);
}

std::shared_ptr<Trainer> Trainer::of(const Model& model) {
  static std::mutex mutex;  // several threads may predict with one model
  const std::lock_guard lock(mutex);
  Network& network = Network::of(model);
  if (!network.trainer) network.trainer = std::make_shared<Trainer>(network);
  return network.trainer;
}

void Trainer::add_logged(std::string name, const Metric& metric, std::int64_t output, bool weighted) {
  const auto is_taken = [&](const std::string& key) {
    return std::ranges::count(logged_, key, &Logged::name) > 0;
  };
  if (weighted && is_taken(name)) name = "weighted_" + name;
  std::string unique = name;
  for (int count = 1; is_taken(unique); ++count) unique = fmt::format("{}_{}", name, count);
  logged_.push_back({unique, metric, output, weighted});
}

void Trainer::add_compiled_metrics(const std::vector<Metric>& metrics, bool weighted) {
  const std::vector<std::string> outputs = model_.output_names(), labels = output_labels(model_);
  for (const Metric& metric : metrics) {
    const bool shared = outputs.size() > 1 && metric.output().empty();
    for (std::int64_t i = 0; i < std::ssize(outputs); ++i) {
      if (!metric.output().empty() && metric.output() != outputs[i]) continue;
      add_logged(outputs.size() > 1 ? labels[i] + "_" + metric.name() : metric.name(),
                 shared ? deserialize_metric(serialize_metric(metric)) : metric, i, weighted);
    }
  }
}

Data Trainer::unpack(const Tensors& batch) const {
  const std::int64_t inputs = std::ssize(model_.inputs()), outputs = std::ssize(model_.outputs());
  const std::int64_t rest = std::ssize(batch) - inputs;
  // A custom step may need no targets.
  if (rest == 0 && Network::of(model_).train_step) return {batch, Tensors{}};
  if (rest != outputs && rest != outputs + 1) {
    refuse(
        "each batch must hold {} input(s), {} target(s) and perhaps sample weights, but it holds {} "
        "tensor(s)",
        inputs, outputs, batch.size());
  }
  return {ir::part(batch, 0, inputs), ir::part(batch, inputs, outputs),
          rest > outputs ? batch.back() : Tensor()};
}

Tensor Trainer::compute_loss(const Data& batch, const Tensors& y_pred) const {
  model_.optimizer();  // refuses a model that is not compiled
  const CompileOptions& options = *model_.compile_options();
  const std::size_t outputs = model_.outputs().size();
  if (batch.y.size() != outputs || y_pred.size() != outputs) {
    refuse("the loss needs {} target(s) and prediction(s), but was given {} and {}", outputs, batch.y.size(),
           y_pred.size());
  }
  const NameScope scope("loss");
  // Each replica holds a share of the batch's loss, and the logs weigh a batch by its rows.
  const auto log = [&](const Mean& tracker, const Tensor& share) {
    tracker.update(share * replica_count(), global_row_count(y_pred[0]));
  };
  Tensor total;
  for (std::size_t i = 0; i < outputs; ++i) {
    Tensor loss = options.loss.items[options.loss.items.size() == 1 ? 0 : i](batch.y[i], y_pred[i],
                                                                             batch.sample_weight);
    if (outputs > 1) log(output_losses_[i], loss);
    if (!options.loss_weights.empty()) loss = loss * options.loss_weights[i];
    total = total.defined() ? total + loss : loss;
  }
  for (const Tensor& penalty : model_.losses()) total = total + penalty;
  log(loss_, total);
  return total;
}

void Trainer::update_metrics(const Data& batch, const Tensors& y_pred) const {
  for (const Logged& entry : logged_) {
    if (entry.output == none) continue;
    entry.metric.update(batch.y.at(entry.output), y_pred.at(entry.output),
                        entry.weighted ? batch.sample_weight : Tensor());
  }
}

Tensor Trainer::forward(const Data& batch, bool training) const {
  const Tensors y_pred = model_.call(batch.x, {.training = training});
  Tensor loss = compute_loss(batch, y_pred);
  update_metrics(batch, y_pred);
  return loss;
}

void Trainer::train(const Data& batch) const {
  if (const Model::TrainStep& custom = Network::of(model_).train_step) {
    custom(model_, batch);
    return;
  }
  const Variables variables = model_.trainable_variables();
  if (variables.empty()) refuse("model '{}' has no trainable weights", model_.name());
  model_.optimizer().apply(gradients(forward(batch, true), variables), variables);
}

Tensors Trainer::predict(const Tensors& batch) const {
  Tensors outputs = model_.call(ir::part(batch, 0, std::min(std::ssize(batch), std::ssize(model_.inputs()))));
  for (Tensor& output : outputs) {
    if (output.dtype() == bfloat16) output = cast(output, float32);
  }
  return outputs;
}

void Trainer::reset_metrics() const {
  const OnHost on_host;
  for (const Logged& entry : logged_) entry.metric.reset();
}

Tensor Trainer::metric_results() const {
  Tensors results;
  for (const Logged& entry : logged_) results.push_back(cast(reshape(entry.metric.result(), {}), float32));
  return stack(results);
}

Tensor Trainer::launch_logs() const {
  const DeviceScope first_replica(model_.strategy().devices()[0]);
  return results_();
}

Logs Trainer::read_logs(const Tensor& launched) const {
  const std::vector<float> values = launched.to_vector();
  Logs logs;
  for (std::size_t i = 0; i < logged_.size(); ++i) logs[logged_[i].name] = values[i];
  return logs;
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
