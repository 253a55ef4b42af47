// The loop over epochs, with its callbacks and checkpoints.

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <utility>

#include "base/console.h"
#include "base/fail.h"
#include "base/notice.h"
#include "comm/processes.h"
#include "data/stages/generated.h"
#include "nn/stateful.h"
#include "octavo/interop.h"
#include "tensor/host.h"
#include "tensor/random_state.h"
#include "train/batches.h"
#include "train/callbacks/events.h"
#include "train/checkpoints/checkpointer.h"
#include "train/class_weights.h"
#include "train/divergence.h"
#include "train/evaluate.h"
#include "train/host_stage.h"
#include "train/validation.h"

namespace octavo {
namespace {

/// Arrays get their class weights once, so that they can still stay on the devices.
detail::Batches training_batches(const Model& model, Data& data, const FitOptions& options,
                                 std::int64_t first_step) {
  const auto weigh = class_weigher(model, data, options);
  if (weigh && holds_arrays(data))
    data.sample_weight = weigh(unflatten_batch(model, flatten_batch(model, data, true))).sample_weight;
  const auto shuffled_from = shuffles(model, options) ? std::optional(first_step) : std::nullopt;
  if (!weigh || holds_arrays(data)) return batches_of(model, data, options.batch_size, true, shuffled_from);
  detail::Batches batches = flat_batches_of(model, data, options.batch_size, true, shuffled_from);
  const auto weigh_flat = [model, weigh](const Tensors& batch) {
    return flatten_batch(model, weigh(unflatten_batch(model, batch)), true);
  };
  for (Dataset& dataset : batches.datasets) dataset = dataset.map(weigh_flat);
  if (batches.sample_row)
    batches.sample_row = [weigh_flat, row = batches.sample_row] { return weigh_flat(row()); };
  return with_host_stage(model, batches, /*reads_ahead=*/!is_steered(data));
}

/// The built-in engine stands still while a batch is read. Other devices go on with earlier steps, so for
/// them only a host that does little else shows that they are starved.
bool is_input_bound(const Model& model, double seconds_reading, double seconds) {
  constexpr double least_seconds = 0.5;
  return seconds_reading > least_seconds &&
         seconds_reading > seconds * (is_host(model.strategy().devices()[0]) ? 0.5 : 0.8);
}

void add_epoch(History& history, const Logs& logs, const RunPosition& run_position) {
  for (const auto& [name, value] : logs) history.history.try_emplace(name);
  history.sizes.insert(logs.sizes.begin(), logs.sizes.end());
  for (auto& [name, column] : history.history) {
    column.resize(history.seconds.size(), NAN);
    column.push_back(logs.contains(name) ? logs.at(name) : NAN);
  }
  history.seconds.push_back(run_position.epoch_seconds);
  history.rows.push_back(run_position.epoch_rows);
}

bool has_checkpoints(const FitOptions& options) {
  return !options.checkpoint_dir.empty() || !options.backup_dir.empty();
}

class Fitting {
 public:
  Fitting(const Model& model, const Data& data, const FitOptions& options)
      : model_(model),
        options_(options),
        verbose_(model.strategy().is_chief() ? options.verbose : 0),
        training_(with_weights(data, options.sample_weight)),
        held_out_(validation_data(model, training_, options)),
        checkpointer_(has_checkpoints(options) ? std::make_unique<Checkpointer>(model, training_, options)
                                               : nullptr),
        run_position_{.first_step = first_step()},
        train_(model, /*training=*/true,
               training_batches(model, training_, options, run_position_.first_step),
               runner_options(options.steps_per_epoch, "steps_per_epoch")) {
    check_indices(model, training_, train_.batches(), options.batch_size, train_.step());
    concerning("validation data", [&] {
      if (held_out_.empty()) return;
      const std::int64_t batch_size = validation_batch_size();
      validate_.emplace(model, /*training=*/false, batches_of(model, held_out_, batch_size, true),
                        runner_options(options.validation_steps, "validation_steps"));
      check_indices(model, held_out_, validate_->batches(), batch_size, validate_->step());
    });
    skip_to_random_step(run_position_.first_step);
  }

  History run() {
    begin();
    keep_frozen_features();
    bool has_trained = false;
    while (fit_.epoch < options_.epochs && (run_position_.is_in_epoch || !fit_.stop_training)) {
      run_epoch();
      has_trained = true;
      ++fit_.epoch;
    }
    if (checkpointer_ && checkpointer_->makes_backups()) {
      end_and_remove_backups();
    } else {
      save_and_end(has_trained);
    }
    // A signal that came too late to stop this run may still stop the program.
    if (const int signal = checkpointer_ ? checkpointer_->signal() : 0) {
      checkpointer_.reset();
      std::raise(signal);
    }
    return history_;
  }

 private:
  bool resumes() const { return checkpointer_ && checkpointer_->found; }

  std::int64_t first_step() const {
    if (resumes()) return checkpointer_->found->state["first_step"].as_int();
    return model_.optimizer().iterations().value().item<std::int32_t>();
  }

  StepRunner::Options runner_options(std::int64_t steps, const std::string& name) const {
    return {.steps = steps,
            .steps_name = name,
            .runs_again = true,
            .single_steps = any_follows_steps(options_.callbacks)};
  }

  void notify(void (CallbackDefinition::*hook)(FitState&)) { octavo::notify(options_.callbacks, hook, fit_); }

  /// Processes that disagree would hang, or train on mixed data.
  void require_one_job() const {
    const std::int64_t data =
        holds_arrays(training_) ? checksum_of(flatten_batch(model_, training_, true)) : 0;
    for (const auto& [what, own] : std::map<std::string, std::int64_t>{
             {"batch sizes", options_.batch_size},
             {"numbers of epochs", options_.epochs - options_.initial_epoch},
             {"numbers of steps", train_.expected_steps()},
             {"numbers of validation steps", validate_ ? validate_->expected_steps() : 0},
             {"training data", data}}) {
      const Ints all = processes::all_gather({own});
      if (std::ranges::count(all, own) < std::ssize(all)) refuse("the processes have different {}", what);
    }
  }

  void begin() {
    fit_.epoch = resumes() ? checkpointer_->found->state["epoch"].as_int() : options_.initial_epoch;
    fit_.logs = [this] { return train_.logs(); };
    Logs all = train_.blank_logs();
    if (validate_) add_validation_logs(all, validate_->blank_logs());
    for (const auto& [name, value] : all) fit_.log_names.push_back(name);
    history_.sizes = all.sizes;
    if (model_.strategy().num_processes() > 1) require_one_job();
    notify(&CallbackDefinition::on_train_begin);
    if (resumes()) {
      resume();
    } else if (model_.strategy().num_processes() > 1) {
      state_.align_processes();
    }
  }

  /// The choice must not depend on where a run resumes, since it changes the rounding.
  void keep_frozen_features() {
    const std::int64_t epochs = options_.epochs - options_.initial_epoch;
    if (fit_.epoch >= options_.epochs || is_stateful(model_) || has_host_stage(model_)) return;
    const auto keep = [&](StepRunner& runner, const Data& data, std::int64_t batch_size, std::int64_t runs,
                          std::optional<std::int64_t> first_step) {
      if (!holds_arrays(data) || runs * runner.expected_steps() < 2 * runner.feed().cardinality()) return;
      runner.keep_frozen_features({flatten_batch(model_, data, true), batch_size, first_step},
                                  train_.written(), verbose_,
                                  [&] { return checkpointer_ && checkpointer_->signal() != 0; });
    };
    keep(train_, training_, options_.batch_size, epochs,
         shuffles(model_, options_) ? std::optional(run_position_.first_step) : std::nullopt);
    if (!validate_) return;
    std::int64_t validations = 0;
    for (std::int64_t epoch = options_.initial_epoch; epoch < options_.epochs && validations < 1000; ++epoch)
      validations += validates_after(options_, epoch) ? 1 : 0;
    keep(*validate_, held_out_, validation_batch_size(), validations, std::nullopt);
  }

  std::int64_t validation_batch_size() const {
    return options_.validation_batch_size != 0 ? options_.validation_batch_size : options_.batch_size;
  }

  void resume() {
    const Checkpoint checkpoint = *std::exchange(checkpointer_->found, std::nullopt);
    concerning(checkpoint.path, [&] { state_.restore(checkpoint); });
    const std::int64_t epochs_begun = fit_.epoch + (run_position_.is_in_epoch ? 1 : 0);
    if (!model_.strategy().is_chief()) return;
    std::string advice;
    if (checkpointer_->makes_backups()) {
      advice = "; to start over, remove its folder";
    } else if (fit_.stop_training) {
      advice = ", where a callback ended the run; ask for more epochs to go on";
    }
    // Each time, unlike other notices, since it has replaced the weights.
    write_notice(fmt::format("octavo: resuming from {}, after step {} of epoch {}{}\n", checkpoint.path,
                             fit_.steps, epochs_begun, advice));
  }

  void end() {
    if (!history_.seconds.empty()) {
      --fit_.epoch;
      Trainer::of(model_)->finalize_variable_values();
    }
    notify(&CallbackDefinition::on_train_end);
  }

  void save_and_end(bool has_trained) {
    std::exception_ptr failure;  // it waits, since the run's outputs may be on another disk
    try {
      if (has_trained && checkpointer_) checkpointer_->save(state_.capture(), state_);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    end();
    if (failure) std::rethrow_exception(failure);
  }

  /// The run's end needs a backup only if a callback fails to save the result.
  void end_and_remove_backups() {
    const Checkpoint last = state_.capture();
    try {
      end();
    } catch (const Error& error) {
      // The other processes have not failed, and would not join in a save.
      const std::string folder = model_.strategy().num_processes() == 1 ? try_backup(last) : "";
      if (folder.empty()) throw;
      fail("{}; the finished run is saved in '{}', so mend that and run the same again", error.what(),
           folder);
    }
    checkpointer_->remove_backups();
  }

  void run_epoch() {
    if (verbose_ > 0) write_progress(fmt::format("Epoch {}/{}\n", fit_.epoch + 1, options_.epochs));
    if (!run_position_.is_in_epoch) {
      run_position_.is_in_epoch = true;
      run_position_.epoch_seconds = 0;
      run_position_.epoch_rows = 0;
      fit_.steps = 0;
      train_.begin(false);
      loss_watch_.begin_epoch();
      notify(&CallbackDefinition::on_epoch_begin);
      if (is_steered(training_)) train_.forget_first_batch();
      share_requests();
    }
    Progress progress(train_.expected_steps(), verbose_);
    progress.skip(fit_.steps);
    const double seconds_before = run_position_.epoch_seconds;
    Logs logs = train(progress);
    if (validate_ && validates_after(options_, fit_.epoch))
      add_validation_logs(logs, concerning("validation data", [&] { return validate(); }));
    progress.finish(fit_.steps, logs);
    run_position_.epoch_seconds = seconds_before + progress.seconds();

    for (const Callback& callback : options_.callbacks) callback.definition().on_epoch_end(fit_, logs);
    share_requests();
    add_epoch(history_, logs, run_position_);
    run_position_.is_in_epoch = false;
    if (fit_.stop_training || fit_.epoch + 1 == options_.epochs) require_finite_weights(fit_);
  }

  Logs train(Progress& progress) {
    const double read_before = train_.feed().seconds_reading(), seconds_before = run_position_.epoch_seconds;
    const double rows_before = run_position_.epoch_rows - static_cast<double>(train_.feed().rows_given());
    while (!fit_.stop_training && train_.has_next()) {
      notify(&CallbackDefinition::on_train_batch_begin);
      train_.launch(progress, checkpointer_ ? checkpointer_->steps_allowed(run_position_.steps)
                                            : StepRunner::any_number);
      run_position_.steps += train_.steps_done() - fit_.steps;
      fit_.steps = train_.steps_done();
      run_position_.epoch_seconds = seconds_before + progress.seconds();
      run_position_.epoch_rows = rows_before + static_cast<double>(train_.feed().rows_given());
      notify(&CallbackDefinition::on_train_batch_end);
      const Requests requests = share_requests(loss_watch_.has_seen_trouble());
      if (requests.check_loss || requests.save || requests.exit) loss_watch_.check();
      if (requests.save || requests.exit) save(state_.capture(), requests);
    }
    Logs logs = train_.logs();
    loss_watch_.check();
    const double reading = train_.feed().seconds_reading() - read_before;
    if (is_input_bound(model_, reading, progress.seconds()) && !std::exchange(has_blamed_input_, true)) {
      notice(
          fmt::format("input, not compute, is the bottleneck: {:.0f}% of this epoch went to waiting for "
                      "batches. Try prefetch(), a parallel map, cache() or TFRecord shards",
                      100 * reading / progress.seconds()));
    }
    return logs;
  }

  Logs validate() {
    // Validation takes over the metrics, so a run that is stopped during it is saved as it was before.
    const Checkpoint before = checkpointer_ ? state_.capture() : Checkpoint();
    Progress silent(none, 0);
    notify_test_begin(model_, options_.callbacks);
    if (is_steered(held_out_)) validate_->forget_first_batch();
    return run_test(model_, *validate_, options_.callbacks, silent, [&] {
      if (const Requests requests = share_requests(); requests.exit) save(before, requests);
    });
  }

  /// What is to be done after a launch.
  struct Requests {
    bool check_loss = false, save = false, exit = false;
  };

  /// Clocks, signals and callbacks may differ between processes, but all must take the same path. So each
  /// request, and `stop_training`, holds for all if any has it.
  Requests share_requests(bool check_loss = false) {
    const Requests own{check_loss, checkpointer_ && checkpointer_->is_due(run_position_.steps),
                       checkpointer_ && checkpointer_->signal() != 0};
    if (model_.strategy().num_processes() == 1) return own;
    const Ints all = processes::all_gather({own.check_loss, own.save, own.exit, fit_.stop_training});
    std::array<bool, 4> any{};
    for (std::size_t i = 0; i < all.size(); ++i) any[i % any.size()] |= all[i] != 0;
    fit_.stop_training = any[3];
    return {any[0], any[1], any[2]};
  }

  /// Returns the folder, or nothing after a warning. Nobody asked for a backup, so no run fails with one.
  std::string try_backup(const Checkpoint& captured) {
    try {
      return checkpointer_->save(captured, state_);
    } catch (const std::runtime_error& error) {
      if (!std::exchange(has_missed_backup_, true))
        notice(fmt::format("warning: an interruption may lose this run: {}", error.what()));
      return "";
    }
  }

  void save(const Checkpoint& captured, const Requests& requests) {
    require_finite_weights(fit_);
    const bool may_fail = checkpointer_->makes_backups() && !requests.exit;
    const std::string folder = may_fail ? try_backup(captured) : checkpointer_->save(captured, state_);
    if (!requests.exit) return;
    throw Interrupted(
        fmt::format("stopped after step {} of epoch {}, and saved in '{}'; run the same again to go on",
                    fit_.steps, fit_.epoch + 1, folder));
  }

  const Model& model_;
  const FitOptions& options_;
  int verbose_;
  Data training_, held_out_;
  std::unique_ptr<Checkpointer> checkpointer_;
  RunPosition run_position_;
  StepRunner train_;
  std::optional<StepRunner> validate_;
  History history_;
  FitState fit_{model_, options_, training_, held_out_, history_};
  RunState state_{fit_, history_, run_position_, train_, validate_};
  LossWatch loss_watch_{fit_};
  bool has_blamed_input_ = false, has_missed_backup_ = false;
};

}  // namespace

Dataset steered_by_callbacks(const Dataset& generated) {
  return Dataset(std::make_shared<detail::Steered>(generated));
}

History Model::fit(const Data& data, const FitOptions& options) const {
  if (options.epochs < 0 || options.initial_epoch < 0) refuse("epochs and initial_epoch cannot be negative");
  if (options.checkpoint_every != 0 && !has_checkpoints(options))
    refuse("checkpoint_every needs a checkpoint_dir");
  processes::require_known_launcher();
  optimizer();  // refuses a model that is not compiled
  return Fitting(*this, data, options).run();
}

History Model::fit(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y, const FitOptions& options) const {
  return fit(Data(x, y), options);
}

}  // namespace octavo
