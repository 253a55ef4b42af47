#include "train/batches.h"
#include "train/step_runner.h"

namespace octavo {

Logs Model::evaluate(const Data& data, const EvaluateOptions& options) const {
  optimizer();  // refuses a model that is not compiled
  const detail::Batches batches =
      batches_of(*this, with_weights(data, options.sample_weight), options.batch_size, true);
  StepRunner test(*this, &Trainer::test_step, batches, options.steps, "steps", false);
  Progress progress(test.expected_steps(), strategy().is_chief() ? options.verbose : 0);
  test.begin(true);
  while (test.launch(progress)) continue;
  Logs logs = test.logs();
  progress.finish(test.steps_done(), logs);
  return logs;
}

Logs Model::evaluate(const OneOrMore<Tensor>& x, const OneOrMore<Tensor>& y,
                     const EvaluateOptions& options) const {
  return evaluate(Data(x, y), options);
}

}  // namespace octavo
