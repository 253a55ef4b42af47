#include "train/step_runner.h"

#include <algorithm>
#include <utility>

#include "base/console.h"
#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "data/array_batches.h"
#include "distribute/steps.h"
#include "tensor/host.h"
#include "train/launch_size.h"
#include "train/out_of_memory.h"

namespace octavo {

StepRunner::StepRunner(const Model& model, bool training, const detail::Batches& batches,
                       const Options& options)
    : model_(model),
      trainer_(Trainer::of(model)),
      training_(training),
      step_(Access::state(trainer_->step(training))),
      replicas_(replicas_of(model.strategy())),
      batches_(batches),
      feed_(replicas_, batches, options.runs_again),
      option_(options.steps_name),
      limit_(options.steps),
      expected_(limit_ > 0 ? limit_ : feed_.cardinality()) {
  const std::int64_t available = feed_.cardinality();
  if (limit_ < 0) refuse("{} cannot be {}", option_, limit_);
  if (limit_ == 0 && available == Dataset::infinite)
    refuse("the dataset never ends, so {} must be given", option_);
  if (available >= 0) require_enough(available);
  if (!feed_.has_next()) refuse("the dataset has no batches");
  parts_ = feed_.next_types();
  const engine::Capabilities engine = Access::engine(replicas_[0]).capabilities();
  // Data that does not fit is refused here, before any training.
  const Traced traced = trace_on_batches(step_, replicas_.total(), parts_, {}, feed_.next_rows());
  for (const int i : traced.written) written_.push_back(traced.variables[i]);
  const std::int64_t chosen = model.compile_options()->steps_per_execution;
  const Stacking largest =
      choose_stacking(*traced.graph, engine, parts_, chosen == 0 && options.single_steps ? 1 : chosen);
  stacking_ = fit_to_run(largest, expected_, step_.loop_slots);
  loop_of_long_runs_ = largest.loop;
  if (const auto hint = tile_hint(parts_[0].shape[0], replicas_.total()); hint && engine.pads_to_tiles)
    notice(*hint);
}

void StepRunner::require_enough(std::int64_t available) const {
  if (limit_ > available) refuse("{} is {}, but the data has only {} batches", option_, limit_, available);
}

void StepRunner::begin(bool from_start) {
  if (from_start && done_ > 0) feed_.restart();
  trainer_->reset_metrics(training_);
  launched_logs_ = {};
  done_ = 0;
}

void StepRunner::forget_first_batch() {
  if (done_in_all_ == 0 && feed_.batches_in_pass() == 0) feed_.seek(feed_.position());
}

void StepRunner::keep_frozen_features(const Arrays& arrays, const Variables& changing, int verbose,
                                      const std::function<bool()>& is_stopped) {
  const auto is_changing = [&](const Variable& weight) {
    return std::ranges::any_of(changing, [&](const Variable& other) { return other.is(weight); });
  };
  if (replicas_.processes > 1 || std::ranges::all_of(model_.weights(), is_changing)) return;
  Traced traced = trace_on_batches(step_, replicas_.total(), parts_);
  std::unique_ptr<FrozenFeatures> frozen =
      step_.needs_exact_rows ? nullptr : FrozenFeatures::find(std::move(traced), changing);
  const std::int64_t rows = arrays.flat[0].dim(0);
  constexpr std::int64_t parts_of_memory = 8;
  if (!frozen || frozen->bytes_per_row() > engine::host_memory_bytes() / parts_of_memory / rows) return;

  if (verbose > 0)
    write_progress(fmt::format("Running the frozen layers once, for {} of features\n",
                               readable_bytes(frozen->bytes_per_row() * rows)));
  detail::Feed in_order(replicas_, {{array_batches(arrays.flat, arrays.batch_size)}}, false);
  Progress progress(in_order.cardinality(), verbose);
  std::vector<Tensors> pieces;
  while (in_order.has_next()) {
    check_interrupt();
    if (is_stopped()) return;
    const Batch batch = in_order.next();
    with_batch_size_advice(model_, true, parts_, [&] {
      const std::vector<PerReplica> features = run_on_batch(frozen->extraction(), replicas_, batch);
      pieces.resize(features.size());
      for (std::size_t i = 0; i < features.size(); ++i)
        pieces[i].push_back(model_.strategy().gather(features[i], batch));
    });
    if (progress.is_due()) progress.update(in_order.batches_in_pass(), {});
  }
  progress.finish(in_order.batches_in_pass(), {});
  Tensors kept = frozen->still_needed(arrays.flat);
  for (Tensors& feature : pieces) kept.push_back(host_concatenate(std::exchange(feature, {})));
  feed_.replace({{array_batches(kept, arrays.batch_size, arrays.first_step)}});
  frozen_ = std::move(frozen);
  frozen_arrays_ = arrays.flat;
  frozen_checksum_ = checksum_of(frozen_arrays_);
}

bool StepRunner::has_stale_features() const {
  if (!frozen_) return false;
  return !frozen_->still_hold() || (done_ == 0 && checksum_of(frozen_arrays_) != frozen_checksum_);
}

bool StepRunner::has_next() {
  check_interrupt();
  if (limit_ > 0 && done_ == limit_) return false;
  if (feed_.has_next()) return true;
  if (limit_ == 0 && done_ > 0) {
    expected_ = done_;
    return false;
  }
  require_enough(feed_.batches_in_pass());
  feed_.restart();
  if (!feed_.has_next()) refuse("the dataset has no batches on a later pass");
  return true;
}

void StepRunner::launch(Progress& progress, std::int64_t most_steps) {
  if (limit_ > 0) most_steps = std::min(most_steps, limit_ - done_);
  // A loop saves about a tenth of a millisecond a step, and by now that pays for compiling a second program.
  constexpr std::int64_t long_run = 50'000;
  if (done_in_all_ >= long_run) stacking_.loop = loop_of_long_runs_;
  if (has_stale_features()) {
    frozen_ = nullptr;
    feed_.replace(batches_);
  }
  with_batch_size_advice(model_, true, parts_, [&] {
    const std::int64_t launched =
        run_on_batches(frozen_ ? frozen_->remainder() : step_, replicas_, feed_, most_steps, stacking_);
    done_ += launched;
    done_in_all_ += launched;
    if (progress.is_due()) show(progress);
  });
}

/// Shows the newest logs that are ready, so that the device never waits for the display.
void StepRunner::show(Progress& progress) {
  if (!launched_logs_.defined()) launched_logs_ = book().launch(replicas_[0]);
  if (!placement(launched_logs_).buffer->ready()) return;
  progress.update(done_, book().read(std::exchange(launched_logs_, {})));
}

Logs StepRunner::logs() const {
  Logs logs;
  with_batch_size_advice(model_, true, parts_, [&] { logs = book().read(book().launch(replicas_[0])); });
  return logs;
}

Config StepRunner::position() const {
  const detail::Feed::Position position = feed_.position();
  // The replicas' datasets are made alike, so every process is in the same passes.
  return Config::Object{{"passes", to_config(position.passes)},
                        {"next_passes", to_config(position.next_passes)},
                        {"batches", position.batches},
                        {"steps", done_}};
}

void StepRunner::seek(const Config& position) {
  Ints passes, next_passes;
  from_config(position["passes"], passes);
  from_config(position["next_passes"], next_passes);
  feed_.seek({passes, next_passes, position["batches"].as_int()});
  done_ = position["steps"].as_int();
}

}  // namespace octavo
