#include <iostream>

#include "base/fail.h"
#include "cli/commands.h"
#include "data/array_formats.h"
#include "octavo/data_files.h"
#include "preprocess/preprocessing.h"

namespace octavo::cli {

void PredictCommand::run() const {
  const StrategyScope scope = execution.connect().scope();
  Model loaded = model.load_uncompiled();
  if (needs_loss_for_threshold(loaded)) loaded = load_model(model.path, {.weights = model.weights});
  if (loaded.strategy().is_chief()) {
    if (!out.empty()) require_array_target(out, loaded.outputs().size());
    if (holds_one_array(out) && !data.options.keep.items.empty())
      refuse("cannot write '{}': an .npy file has no room for the columns of --keep; use .csv or .npz", out);
    RunFiles files = files_of(model, data, execution);
    files.writes("--out", out);
    files.require_distinct();
  }
  const Data rows = data.load(loaded, Split::test, true);
  const PredictOptions options{.batch_size = execution.prepare(loaded, {.training = false, .like = rows}),
                               .verbose = !execution.quiet};
  Tensors predictions;
  execution.profiled(loaded, [&] {
    predictions = concerning(data.path, [&] { return loaded.predict_all(rows, options); });
  });
  if (!loaded.strategy().is_chief()) return;
  if (out.empty()) return write_csv(std::cout, tabulate_predictions(loaded, predictions, rows));
  if (holds_one_array(out)) return save_arrays(out, name_predictions(loaded, predictions));
  const auto describe = holds_columns(out) ? tabulate_predictions : describe_predictions;
  save_arrays(out, describe(loaded, predictions, rows));
}

}  // namespace octavo::cli
