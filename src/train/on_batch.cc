// One step on one batch, with none of the set-up that a whole run repays.

#include "base/fail.h"
#include "data/array_batches.h"
#include "distribute/steps.h"
#include "nn/stateful.h"
#include "train/batches.h"
#include "train/class_weights.h"
#include "train/trainer.h"

namespace octavo {
namespace {

Batch one_batch(const Model& model, const Data& data, bool with_targets) {
  if (!holds_arrays(data)) refuse("a single batch must be given as arrays");
  const std::int64_t fixed = is_stateful(model) ? fixed_batch_size(model.inputs()) : none;
  const std::int64_t rows = common_row_count(data.x);
  if (fixed != none && rows > fixed)
    refuse("model '{}' is stateful, and takes batches of {} rows, not {}", model.name(), fixed, rows);
  std::int64_t size = fixed == none ? rows : fixed;
  if (!with_targets) size = Trainer::of(model)->predictor.batch_size_for(rows, size);
  return detail::Feed(replicas_of(model.strategy()), batches_of(model, data, size, with_targets), false)
      .next();
}

Logs step_on_batch(const Model& model, const Data& data, bool training) {
  model.optimizer();  // refuses a model that is not compiled
  const std::shared_ptr<Trainer> trainer = Trainer::of(model);
  const Replicas replicas = replicas_of(model.strategy());
  const Batch batch = one_batch(model, data, true);
  trainer->reset_metrics(training);
  run_on_batch(Access::state(trainer->step(training)), replicas, batch);
  const LogBook& book = trainer->logs(training);
  return book.read(book.launch(replicas[0]));
}

}  // namespace

Logs Model::train_on_batch(const Data& batch, const std::map<std::int64_t, double>& class_weight) const {
  const auto weigh = class_weigher(*this, batch, {.class_weight = class_weight});
  return step_on_batch(
      *this, weigh ? weigh(unflatten_batch(*this, flatten_batch(*this, batch, true))) : batch, true);
}

Logs Model::test_on_batch(const Data& batch) const { return step_on_batch(*this, batch, false); }

Tensors Model::predict_on_batch(const OneOrMore<Tensor>& x) const {
  const std::shared_ptr<Trainer> trainer = Trainer::of(*this);
  Predictor& predictor = trainer->predictor;
  return predictor.outputs_of(
      predictor.launch(replicas_of(strategy()), one_batch(*this, Data(x, Tensors{}), false)));
}

}  // namespace octavo
