#include "base/fail.h"
#include "base/files.h"
#include "cli/commands.h"
#include "keras/json.h"
#include "keras/legacy/hard_sigmoid.h"
#include "keras/model_file.h"
#include "octavo/cluster.h"
#include "octavo/data_files.h"
#include "octavo/random.h"
#include "train/callbacks/built_in.h"

namespace octavo::cli {
namespace {

Data load_validation(const TrainCommand& command, const Model& model, bool trains_on_records) {
  const bool given = !command.validation.path.empty();
  if (!given && (command.fit.validation_split > 0 || !has_test_split(model, command.data.path))) return {};
  const DataFlags& source = given ? command.validation : command.data;
  DataOptions options = command.data.options;
  // The model has just learned its fields, which another kind of source calls by other names.
  if (trains_on_records)
    options = {.scale = options.scale, .source = options.source, .stream = options.stream};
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

void write_history(const std::string& path, const History& history) {
  std::map<std::string, Config::List> columns;
  for (std::size_t epoch = 0; epoch < history.seconds.size(); ++epoch) {
    Logs logs;
    for (const auto& [name, values] : history.history) logs[name] = values.at(epoch);
    const Config row = logs_config(logs);
    for (const auto& [name, value] : row.as_object()) columns[name].push_back(value);
  }
  Config json = Config::Object(columns.begin(), columns.end());
  json.set("seconds", to_config(history.seconds));
  write_file(path, [&](std::ostream& stream) { stream << to_json(json) << '\n'; });
}

struct SaveResults : BuiltInCallback {
  explicit SaveResults(const TrainCommand& given) : command(given) {}
  std::string class_name() const override { return "SaveResults"; }
  void on_train_end(FitState& fit) override {
    fit.model.save(command.out);
    if (!command.history.empty() && fit.model.strategy().is_chief())
      write_history(command.history, fit.history);
  }

  const TrainCommand& command;
};

/// Before any work, so that none is lost to a path that cannot be written.
void require_targets(const TrainCommand& command) {
  require_model_target(command.out);
  const WatchFlags& watching = command.watching;
  std::vector<std::filesystem::path> used{
      command.out,          command.model.path,      command.model.weights,     command.data.path,
      command.data.targets, command.validation.path, command.validation.targets};
  for (const std::string& target : {command.history, watching.csv_log, watching.report}) {
    if (!target.empty()) require_writable(target);
  }
  for (const std::string& target :
       {command.history, watching.csv_log, watching.report, watching.save_best, watching.save_each}) {
    if (target.empty()) continue;
    require_distinct(target, used);
    used.emplace_back(target);
  }
}

}  // namespace

void TrainCommand::run() const {
  FitOptions options = with_class_weights(fit, class_weights);
  if (seed) set_random_seed(*seed);
  if (resolve_cluster(execution.device).process_index == 0) require_targets(*this);
  const StrategyScope scope = execution.connect().scope();

  CompileOverrides overrides = scores.overrides(execution);
  if (!optimizer.empty()) concerning("--optimizer", [&] { overrides.optimizer = Optimizer(optimizer); });
  overrides.learning_rate = learning_rate;
  const Model trained = model.load_compiled(overrides);
  set_trainable_layers(trained, freezing);
  legacy::hard_sigmoid_rescalings(trained);  // refuses now what could not be saved afterwards

  const Data rows = data.load(trained, Split::train);
  options.batch_size = execution.prepare(trained, {.like = rows});
  if (base_batch_size > 0) scale_learning_rate(*this, trained.optimizer(), options.batch_size);
  options.verbose = !execution.quiet;
  options.validation_data = load_validation(*this, trained, rows.files != nullptr);
  const std::string subject = validation.path.empty() ? data.path : data.path + " with " + validation.path;
  options.callbacks = watching.callbacks(!options.validation_data.empty() || options.validation_split > 0);
  options.callbacks.push_back(SaveResults(*this));
  // It comes last, so that nothing which goes wrong with it can cost the model.
  if (!watching.report.empty()) options.callbacks.push_back(HtmlReport(watching.report));
  execution.profiled(trained, [&] { concerning(subject, [&] { trained.fit(rows, options); }); });
}

}  // namespace octavo::cli
