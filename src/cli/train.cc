#include <charconv>

#include "base/fail.h"
#include "base/files.h"
#include "cli/commands.h"
#include "keras/json.h"
#include "keras/legacy/hard_sigmoid.h"
#include "keras/model_file.h"
#include "octavo/data_files.h"
#include "octavo/random.h"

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

template <class Number>
bool parse_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

FitOptions with_class_weights(FitOptions options, const std::vector<std::string>& items) {
  options.balance_classes = items == std::vector<std::string>{"balanced"};
  if (options.balance_classes) return options;
  for (const std::string_view item : items) {
    const std::size_t equals = item.find('=');
    std::int64_t label = 0;
    double weight = 0;
    if (equals == std::string::npos || !parse_number(item.substr(0, equals), label) ||
        !parse_number(item.substr(equals + 1), weight))
      refuse("--class-weight takes classes' numbers and weights, such as 0=1,1=5, or 'balanced', not '{}'",
             item);
    if (!options.class_weight.emplace(label, weight).second)
      refuse("--class-weight names class {} twice", label);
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

}  // namespace

void TrainCommand::run() const {
  require_model_target(out);
  if (!history.empty()) {
    require_writable(history);
    require_distinct(history, {out, model.path, model.weights, data.path, data.targets, validation.path,
                               validation.targets});
  }
  FitOptions options = with_class_weights(fit, class_weights);
  if (seed) set_random_seed(*seed);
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
  History result;
  execution.profiled(trained,
                     [&] { result = concerning(subject, [&] { return trained.fit(rows, options); }); });

  trained.save(out);
  if (!history.empty()) write_history(history, result);
}

}  // namespace octavo::cli
