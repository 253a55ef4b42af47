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

void write_history(const std::string& path, const History& history) {
  Config json;
  for (const auto& [name, values] : history.history) json.set(name, to_config(values));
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
  if (seed) set_random_seed(*seed);
  const StrategyScope scope = execution.connect().scope();

  CompileOverrides overrides = scores.overrides(execution);
  if (!optimizer.empty()) concerning("--optimizer", [&] { overrides.optimizer = Optimizer(optimizer); });
  overrides.learning_rate = learning_rate;
  const Model trained = model.load_compiled(overrides);
  set_trainable_layers(trained, freezing);
  legacy::hard_sigmoid_rescalings(trained);  // refuses now what could not be saved afterwards

  const Data rows = data.load(trained, Split::train);
  FitOptions options = fit;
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
