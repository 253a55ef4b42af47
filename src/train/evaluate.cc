#include "train/evaluate.h"

#include "train/batches.h"
#include "train/callbacks/events.h"

namespace octavo {

void notify_test_begin(const Model& model, const std::vector<Callback>& callbacks) {
  PassState pass{model, [] { return Logs(); }};
  notify(callbacks, &CallbackDefinition::on_test_begin, pass);
}

Logs run_test(const Model& model, StepRunner& test, const std::vector<Callback>& callbacks,
              Progress& progress, const std::function<void()>& after_launch) {
  PassState pass{model, [&] { return test.logs(); }};
  test.begin(true);
  while (!pass.stop && test.has_next()) {
    notify(callbacks, &CallbackDefinition::on_test_batch_begin, pass);
    test.launch(progress);
    pass.steps = test.steps_done();
    notify(callbacks, &CallbackDefinition::on_test_batch_end, pass);
    if (after_launch) after_launch();
  }
  Logs logs = test.logs();
  progress.finish(test.steps_done(), logs);
  pass.logs = [&] { return logs; };
  notify(callbacks, &CallbackDefinition::on_test_end, pass);
  return logs;
}

Logs Model::evaluate(const Data& data, const EvaluateOptions& options) const {
  optimizer();  // refuses a model that is not compiled
  notify_test_begin(*this, options.callbacks);
  const detail::Batches batches =
      batches_of(*this, with_weights(data, options.sample_weight), options.batch_size, true);
  StepRunner test(
      *this, /*training=*/false, batches,
      {.steps = options.steps, .steps_name = "steps", .single_steps = any_follows_steps(options.callbacks)});
  Progress progress(test.expected_steps(), strategy().is_chief() ? options.verbose : 0);
  return run_test(*this, test, options.callbacks, progress);
}

Logs Model::evaluate(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y,
                     const EvaluateOptions& options) const {
  return evaluate(Data(x, y), options);
}

}  // namespace octavo
