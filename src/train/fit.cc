// fit and evaluate: one loop that launches a step over batches and reports its metrics.

#include <bit>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "base/notice.h"
#include "distribute/steps.h"
#include "tensor/random_state.h"
#include "train/batches.h"
#include "train/class_weights.h"
#include "train/launch_size.h"
#include "train/progress.h"
#include "train/trainer.h"

namespace octavo {
namespace {

/// A step and the batches that it runs on.
class StepRunner {
 public:
  /// With `steps` 0, each run is one pass. `option` is the name of that count, for messages.
  StepRunner(const Model& model, const Function<void> Trainer::*step, const detail::Batches& batches,
             std::int64_t steps, const std::string& option, bool runs_again)
      : trainer_(Trainer::of(model)),
        step_(Access::state((*trainer_).*step)),
        replicas_(model.strategy().devices()),
        feed_(replicas_, batches, runs_again),
        option_(option),
        limit_(steps),
        expected_(steps > 0 ? steps : batches.cardinality()) {
    const std::int64_t available = batches.cardinality();
    if (steps < 0) refuse("{} cannot be {}", option, steps);
    if (steps == 0 && available == Dataset::infinite)
      refuse("the dataset never ends, so {} must be given", option);
    if (available >= 0) require_enough(available);
    if (!feed_.has_next()) refuse("the dataset has no batches");
    const ir::Types parts = feed_.next_types();
    rows_per_replica_ = parts[0].shape[0];
    const std::string engine = Access::engine(replicas_[0]).name();
    trace_on_batches(step_, 1, parts, 1);  // so that data which does not fit is refused before any training
    slots_ = steps_per_launch(step_, engine, parts, model.compile_options()->steps_per_execution);
    // A stack is filled whether or not its slots are used, so short runs get one that is only large enough.
    const auto enough =
        expected_ > 0 ? static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(expected_)) : slots_;
    step_.loop_slots = std::max(step_.loop_slots, enough);
    slots_ = std::min(slots_, step_.loop_slots);
    if (const auto hint = tile_hint(rows_per_replica_, std::ssize(replicas_)); hint && engine == "tpu")
      notice(*hint);
  }

  /// How many steps a run takes, or a negative number if that is not known.
  std::int64_t expected_steps() const { return expected_; }
  detail::FunctionState& step() const { return step_; }
  std::int64_t steps_done() const { return done_; }

  double seconds_reading() const { return feed_.seconds_reading(); }

  /// A run of a given number of steps goes on from the last one, unless it is `from_start`.
  Logs run(Progress& progress, bool from_start) {
    if (from_start && done_ > 0) feed_.restart();
    trainer_->reset_metrics();
    Logs logs;
    with_batch_size_advice(rows_per_replica_, std::ssize(replicas_), [&] {
      launch_steps(progress);
      logs = trainer_->read_logs(trainer_->launch_logs());
    });
    return logs;
  }

 private:
  void require_enough(std::int64_t available) const {
    if (limit_ > available) refuse("{} is {}, but the data has only {} batches", option_, limit_, available);
  }

  void launch_steps(Progress& progress) {
    const std::int64_t limit = limit_ > 0 ? limit_ : std::numeric_limits<std::int64_t>::max();
    launched_logs_ = {};
    for (done_ = 0; done_ < limit;) {
      if (!feed_.has_next() && (limit_ > 0 || done_ == 0)) {
        require_enough(feed_.batches_in_pass());
        feed_.restart();
      }
      if (!feed_.has_next() && done_ == 0) refuse("the dataset has no batches on a later pass");
      if (!feed_.has_next() && limit_ == 0) break;
      if (!feed_.has_next()) continue;
      done_ += run_on_batches(step_, replicas_, feed_, limit - done_, slots_);
      if (progress.is_due()) show(progress);
    }
    expected_ = done_;
  }

  /// Shows the newest logs that are ready, so that the device never waits for the display.
  void show(Progress& progress) {
    if (!launched_logs_.defined()) launched_logs_ = trainer_->launch_logs();
    if (!placement(launched_logs_).buffer->ready()) return;
    progress.update(done_, trainer_->read_logs(std::exchange(launched_logs_, {})));
  }

  std::shared_ptr<Trainer> trainer_;
  detail::FunctionState& step_;
  Replicas replicas_;
  detail::Feed feed_;
  std::string option_;
  std::int64_t limit_, expected_, slots_ = 1, rows_per_replica_ = 1, done_ = 0;
  Tensor launched_logs_;
};

Data with_weights(Data data, const Tensor& sample_weight) {
  if (sample_weight.defined()) data.sample_weight = sample_weight;
  return data;
}

/// Arrays get their class weights once, so that they can still stay on the devices.
detail::Batches training_batches(const Model& model, Data& data, const FitOptions& options,
                                 std::int64_t first_step) {
  const auto weigh = class_weigher(model, data, options);
  if (weigh && holds_arrays(data)) data.sample_weight = weigh(checked_arrays(model, data, true)).back();
  detail::Batches batches = batches_of(model, data, options.batch_size, true,
                                       options.shuffle ? std::optional(first_step) : std::nullopt);
  if (weigh && !holds_arrays(data)) {
    for (Dataset& dataset : batches.datasets) dataset = dataset.map(weigh);
  }
  return batches;
}

/// The built-in engine stands still while a batch is read. Other devices go on with earlier steps, so for
/// them only a host that does little else shows that they are starved.
bool is_input_bound(const Model& model, double seconds_reading, double seconds) {
  constexpr double least_seconds = 0.5;
  return seconds_reading > least_seconds &&
         seconds_reading > seconds * (is_host(model.strategy().devices()[0]) ? 0.5 : 0.8);
}

}  // namespace

History Model::fit(const Data& data, const FitOptions& options) const {
  if (options.epochs < 0 || options.initial_epoch < 0) refuse("epochs and initial_epoch cannot be negative");
  const std::int64_t first_step = optimizer().iterations().value().item<std::int32_t>();
  Data training = with_weights(data, options.sample_weight), held_out = options.validation_data;
  if (held_out.empty() && options.validation_split != 0)
    held_out = split_off_validation(*this, training, options.validation_split);
  if (held_out.empty() && options.validation_steps != 0) refuse("validation_steps needs validation data");

  const detail::Batches batches = training_batches(*this, training, options, first_step);
  StepRunner train(*this, &Trainer::train_step, batches, options.steps_per_epoch, "steps_per_epoch", true);
  check_indices(*this, training, options.batch_size, train.step());
  std::optional<StepRunner> validate;
  concerning("validation data", [&] {
    if (held_out.empty()) return;
    validate.emplace(*this, &Trainer::test_step, batches_of(*this, held_out, options.batch_size, true),
                     options.validation_steps, "validation_steps", true);
    check_indices(*this, held_out, options.batch_size, validate->step());
  });
  skip_to_random_step(first_step);

  History history;
  bool has_blamed_input = false;
  for (std::int64_t epoch = options.initial_epoch; epoch < options.epochs; ++epoch) {
    if (options.verbose > 0) fmt::print(stderr, "Epoch {}/{}\n", epoch + 1, options.epochs);
    Progress progress(train.expected_steps(), options.verbose), silent(none, 0);
    const double read_before = train.seconds_reading();
    Logs logs = train.run(progress, false);
    const double reading = train.seconds_reading() - read_before, training_seconds = progress.seconds();
    if (validate) {
      for (const auto& [name, value] :
           concerning("validation data", [&] { return validate->run(silent, true); })) {
        logs["val_" + name] = value;
      }
    }
    progress.finish(train.steps_done(), logs);
    if (is_input_bound(*this, reading, training_seconds) && !std::exchange(has_blamed_input, true)) {
      notice(
          fmt::format("input, not compute, is the bottleneck: {:.0f}% of this epoch went to waiting for "
                      "batches. Try prefetch(), a parallel map, cache() or TFRecord shards",
                      100 * reading / training_seconds));
    }
    for (const auto& [name, value] : logs) history.history[name].push_back(value);
    history.seconds.push_back(progress.seconds());
  }
  if (!history.seconds.empty()) optimizer().finalize_variable_values(trainable_variables());
  return history;
}

History Model::fit(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y, const FitOptions& options) const {
  return fit(Data(x, y), options);
}

Logs Model::evaluate(const Data& data, const EvaluateOptions& options) const {
  optimizer();  // refuses a model that is not compiled
  const detail::Batches batches =
      batches_of(*this, with_weights(data, options.sample_weight), options.batch_size, true);
  StepRunner test(*this, &Trainer::test_step, batches, options.steps, "steps", false);
  Progress progress(test.expected_steps(), options.verbose);
  Logs logs = test.run(progress, true);
  progress.finish(test.steps_done(), logs);
  return logs;
}

Logs Model::evaluate(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y,
                     const EvaluateOptions& options) const {
  return evaluate(Data(x, y), options);
}

}  // namespace octavo
