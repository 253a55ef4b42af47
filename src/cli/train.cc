#include <csignal>

#include "base/console.h"
#include "base/fail.h"
#include "cli/commands.h"
#include "cli/model_output.h"
#include "cli/plan.h"
#include "cli/train_files.h"
#include "comm/processes.h"
#include "io/files.h"
#include "keras/json.h"
#include "keras/legacy/hard_sigmoid.h"
#include "octavo/cluster.h"
#include "octavo/data_files.h"
#include "octavo/random.h"
#include "preprocess/class_numbers.h"
#include "train/callbacks/built_in.h"
#include "train/model_room.h"

namespace octavo::cli {
namespace {

Data load_validation(const TrainCommand& command, const Model& model) {
  const bool given = !command.validation.path.empty();
  if (!given && (command.fit.validation_split > 0 || !has_test_split(model, command.data.path))) return {};
  if (!given && command.watching.steers_by_validation()) {
    refuse(
        "{0}: its test split would choose the model, and `evaluate` would then flatter it; hold out other "
        "rows with --validation-split 0.1, or ask for the test split with --validation-data {0}",
        command.data.path);
  }
  const DataFlags& source = given ? command.validation : command.data;
  // The model has just learned its fields, which another split or kind of source calls by other names.
  const DataOptions& told = command.data.options;
  const DataOptions options{.scale = told.scale, .source = told.source, .stream = told.stream};
  return DataFlags{source.path, source.targets, options}.load(model, Split::test);
}

void scale_learning_rate(const TrainCommand& command, const Optimizer& optimizer, std::int64_t batch_size) {
  if (optimizer.definition().learning_rate.schedule) {
    refuse("--base-batch-size scales a fixed rate, but the model has a schedule; give --learning-rate too");
  }
  // A schedule counts from the optimizer's first step, and the warm-up has to begin now.
  optimizer.set_learning_rate(
      LinearScaling({.learning_rate = optimizer.learning_rate().item(),
                     .base_batch_size = command.base_batch_size,
                     .batch_size = batch_size,
                     .warmup_steps = command.warmup_steps,
                     .first_step = optimizer.iterations().value().item<std::int32_t>()}));
}

FitOptions with_class_weights(FitOptions options, const std::vector<std::string>& items) {
  options.balance_classes = items == std::vector<std::string>{"balanced"};
  if (options.balance_classes) return options;
  for (const std::string_view item : items) {
    const std::optional<std::pair<std::int64_t, double>> entry = parse_numbered(item);
    if (!entry)
      refuse("--class-weight takes classes' numbers and weights, such as 0=1,1=5, or 'balanced', not '{}'",
             item);
    if (!options.class_weight.insert(*entry).second)
      refuse("--class-weight names class {} twice", entry->first);
  }
  return options;
}

/// The user names classes by their labels, and `fit` by their outputs.
std::map<std::int64_t, double> by_output(const std::map<std::int64_t, double>& weights, const Model& model) {
  const std::vector<std::size_t> scored = scored_outputs(model);
  const std::vector<std::string> names =
      scored.size() == 1 ? class_names(model, scored[0]) : std::vector<std::string>();
  const auto is_number = [](const std::string& name) { return Label(name).is_whole(); };
  if (names.empty() || !std::ranges::all_of(names, is_number)) return weights;
  std::map<std::int64_t, double> placed;
  for (const auto& [label, weight] : weights) {
    const auto found = std::ranges::find(names, static_cast<double>(label),
                                         [](const std::string& name) { return *Label(name).number; });
    if (found == names.end())
      refuse("--class-weight names class {}, but the model's classes are {}", label, join_first(names));
    placed[found - names.begin()] = weight;
  }
  return placed;
}

void write_history(const std::string& path, const History& history) {
  std::map<std::string, Config::List> columns;
  for (std::size_t epoch = 0; epoch < history.seconds.size(); ++epoch) {
    const Config row = logs_config(history.logs(epoch));
    for (const auto& [name, value] : row.as_object()) columns[name].push_back(value);
  }
  Config json = Config::Object(columns.begin(), columns.end());
  json.set("seconds", to_config(history.seconds));
  write_file(path, [&](std::ostream& stream) { stream << to_json(json) << '\n'; });
}

struct SaveResults : BuiltInCallback {
  explicit SaveResults(const TrainCommand& given) : command(given) {}
  std::string class_name() const override { return "SaveResults"; }
  void on_train_begin(FitState& fit) override {
    if (!fit.model.strategy().is_chief()) return;
    room = std::make_shared<ModelRoom>(fit.model, command.out);
    if (!command.execution.quiet) write_progress(describe_plan(command, fit));
  }

  void on_train_end(FitState& fit) override {
    room.reset();
    write_model_output(fit.model, command.out);
    if (!command.history.empty() && fit.model.strategy().is_chief())
      try_writing([&] { write_history(command.history, fit.history); });
  }

  const TrainCommand& command;
  std::shared_ptr<ModelRoom> room;  // so that no log can take it meanwhile
};

/// A closed pipe or a file past its limit then fails one write, and does not end the process. Unlike an
/// ignored signal, a handler is not handed on to --on-epoch-end.
void survive_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, [](int) {});
}

/// The model is safe by now, and a script can still tell that it lacks something that it asked for.
void require_complete_outputs(const std::string& out, const std::vector<Callback>& callbacks) {
  for (const Callback& callback : callbacks) {
    const auto* built_in = dynamic_cast<const BuiltInCallback*>(&callback.definition());
    if (built_in != nullptr && !built_in->failure.empty())
      fail("the model is saved in '{}', but another output is incomplete: {}", out, built_in->failure);
  }
}

}  // namespace

void TrainCommand::run() const {
  processes::require_known_launcher();
  survive_failed_writes();
  FitOptions options = with_class_weights(fit, class_weights);
  if (seed) set_random_seed(*seed);
  if (resolve_cluster(execution.device).process_index == 0) require_targets(*this);
  const StrategyScope scope = execution.connect().scope();

  CompileOverrides overrides = scores.overrides(execution);
  if (!optimizer.empty()) concerning("--optimizer", [&] { overrides.optimizer = Optimizer(optimizer); });
  overrides.learning_rate = learning_rate;
  const Model trained = model.load_compiled(overrides);
  set_trainable_layers(trained, freezing);
  // This refuses now what could not be saved afterwards.
  if (!is_for_weights(out)) legacy::hard_sigmoid_rescalings(trained);

  const Data rows = data.load(trained, Split::train);
  check_model_output(trained, out);
  options.batch_size = execution.prepare(trained, {.like = rows});
  if (base_batch_size > 0) scale_learning_rate(*this, trained.optimizer(), options.batch_size);
  options.verbose = !execution.quiet;
  options.class_weight = by_output(options.class_weight, trained);
  options.validation_data = load_validation(*this, trained);
  options.overwrites_model = overwrites_model(*this);
  if (options.checkpoint_dir.empty()) {
    options.backup_dir = backup_dir(*this);
    options.backup_key = backup_key(*this, rows, options.validation_data);
  }
  const std::string subject = validation.path.empty() ? data.path : data.path + " with " + validation.path;
  options.callbacks = watching.callbacks(!options.validation_data.empty() || options.validation_split > 0);
  options.callbacks.push_back(SaveResults(*this));
  // It comes last, so that nothing which goes wrong with it can cost the model.
  if (!watching.report.empty()) options.callbacks.push_back(HtmlReport(watching.report));
  execution.profiled(trained, [&] { concerning(subject, [&] { trained.fit(rows, options); }); });
  require_complete_outputs(out, options.callbacks);
  if (options.verbose > 0 && trained.strategy().is_chief()) write_progress(fmt::format("Saved {}\n", out));
}

}  // namespace octavo::cli
