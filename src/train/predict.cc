#include <deque>

#include "base/console.h"
#include "base/fail.h"
#include "distribute/steps.h"
#include "nn/stateful.h"
#include "tensor/host.h"
#include "train/batch_groups.h"
#include "train/batches.h"
#include "train/callbacks/events.h"
#include "train/host_stage.h"
#include "train/out_of_memory.h"
#include "train/progress.h"
#include "train/trainer.h"

namespace octavo {
namespace {

void require_one_output(const Model& model) {
  if (model.outputs().size() != 1)
    refuse("model '{}' has {} outputs; use predict_all", model.name(), model.outputs().size());
}

}  // namespace

Tensors Model::predict_all(const Data& data, const PredictOptions& options) const {
  PassState pass{*this, [] { return Logs(); }};
  notify(options.callbacks, &CallbackDefinition::on_predict_begin, pass);
  const Replicas replicas = replicas_of(strategy());
  const std::shared_ptr<Trainer> trainer = Trainer::of(*this);
  Predictor& predictor = trainer->predictor;
  const bool has_rows = !data.x.empty() && data.x[0].rank() > 0;
  const std::int64_t batch_size =
      has_rows ? predictor.batch_size_for(data.x[0].dim(0), options.batch_size) : options.batch_size;
  detail::Feed feed(replicas, batches_of(*this, data, batch_size, false), false);
  if (feed.cardinality() == Dataset::infinite) refuse("predict needs a dataset that ends");
  if (!feed.has_next()) refuse("the dataset has no batches");
  Progress progress(feed.cardinality(), strategy().is_chief() ? options.verbose : 0);

  // Results are read a few launches late, so that the devices always have work.
  const std::size_t launches_ahead = any_follows_steps(options.callbacks) ? 0 : 2;

  BatchGroups groups(predictor, replicas, launches_ahead > 0 && holds_arrays(data) && !has_host_stage(*this));
  std::deque<Predictor::Launch> running;
  std::vector<Tensors> pieces(outputs().size());
  std::int64_t done = 0;
  const auto read_oldest = [&] {
    pass.outputs = predictor.outputs_of(running.front());
    for (std::size_t i = 0; i < pieces.size(); ++i) pieces[i].push_back(pass.outputs[i]);
    running.pop_front();
    ++done;
    notify(options.callbacks, &CallbackDefinition::on_predict_batch_end, pass);
    if (progress.is_due()) progress.update(done, {});
  };

  with_batch_size_advice(*this, false, feed.next_types(), [&] {
    while ((!pass.stop || pass.steps == 0) && feed.has_next()) {
      check_interrupt();
      notify(options.callbacks, &CallbackDefinition::on_predict_batch_begin, pass);
      for (Predictor::Launch& launch : groups.launch_next(feed)) {
        running.push_back(std::move(launch));
        ++pass.steps;
        if (running.size() > launches_ahead) read_oldest();
      }
    }
    while (!running.empty()) read_oldest();
  });
  progress.finish(done, {});
  notify(options.callbacks, &CallbackDefinition::on_predict_end, pass);

  // Each has memory of its own, which Python lets its caller change.
  Tensors predictions;
  for (Tensors& output : pieces)
    predictions.push_back(output.size() == 1 ? host_copy(output[0]) : host_concatenate(std::move(output)));
  return predictions;
}

Tensor Model::predict(const OneOrMore<Tensor>& x, const PredictOptions& options) const {
  require_one_output(*this);
  return predict_all(Data(x, Tensors{}), options)[0];
}

Tensor Model::predict(const Tensor& x, const PredictOptions& options) const {
  // One row needs no batching, padding or gathering.
  const bool direct = x.dtype() != DType::string && !has_host_stage(*this) && x.rank() > 0 && x.dim(0) == 1 &&
                      outputs().size() == 1 && strategy().num_replicas_in_sync() == 1 && !is_stateful(*this);
  const std::shared_ptr<Trainer> trainer = Trainer::of(*this);
  if (!direct || options.verbose > 0 || !options.callbacks.empty() || !trainer->predictor.keeps_length_of(x))
    return predict(OneOrMore<Tensor>(x), options);
  return Access::state(trainer->predict_step)
      .run_for_one_output(strategy().devices()[0], {&x, 1})
      .to(Device());
}

Tensor Model::predict(const Dataset& batches, const PredictOptions& options) const {
  require_one_output(*this);
  return predict_all(batches, options)[0];
}

}  // namespace octavo
