#include <iostream>

#include "base/fail.h"
#include "cli/commands.h"
#include "keras/json.h"
#include "keras/model_file.h"
#include "octavo/data_files.h"

namespace octavo::cli {

void EvaluateCommand::run() const {
  const StrategyScope scope = execution.connect().scope();
  if (Strategy::current().is_chief()) files_of(model, data, execution).require_distinct();
  CompileOverrides overrides = scores.overrides(execution);
  // It never runs, and the file's own is then left unread. A traced step has its optimizer built in.
  if (concerning(model.path, [&] { return ModelFile(model.path).read_traced().is_null(); }))
    overrides.optimizer = Optimizer("sgd");
  const Model evaluated = model.load_compiled(overrides);
  const Data rows = data.load(evaluated, Split::test);
  const EvaluateOptions options{.batch_size = execution.prepare(evaluated, {.training = false, .like = rows}),
                                .verbose = !execution.quiet};
  Logs logs;
  execution.profiled(
      evaluated, [&] { logs = concerning(data.path, [&] { return evaluated.evaluate(rows, options); }); });

  if (!evaluated.strategy().is_chief()) return;
  if (json) {
    std::cout << to_json(logs_config(logs)) << '\n';
  } else {
    for (const auto& [name, value] : logs) std::cout << fmt::format("{}: {:.6g}\n", name, value);
  }
}

}  // namespace octavo::cli
