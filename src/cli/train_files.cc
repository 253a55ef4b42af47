#include "cli/train_files.h"

#include "cli/model_output.h"
#include "data/records/record_source.h"
#include "io/storage.h"
#include "keras/json.h"
#include "keras/model_file.h"
#include "preprocess/file_rows.h"
#include "tensor/host.h"
#include "train/batches.h"

namespace octavo::cli {
namespace {

namespace fs = std::filesystem;

std::string within(const fs::path& folder, const std::string& name) {
  return folder.empty() ? "" : (folder / name).string();
}

/// Streamed files are too large to compare, so they count as changed once they have been written to.
Config::List file_versions(const DataFlags& flags, const SourceOptions& options, const Data& data) {
  Config::List versions;
  for (const std::string& path : {flags.path, flags.targets}) {
    if (path.empty()) continue;
    // To ask a server about each image of a folder would take too long.
    for (const std::string& file : is_remote(path) ? data.files->paths() : data_files(path, options))
      versions.emplace_back(file_version(file));
  }
  return versions;
}

Config identify_validation(const TrainCommand& command, const Data& validation) {
  if (validation.empty()) return command.fit.validation_split;
  if (!holds_arrays(validation))
    return file_versions(command.validation, command.data.options.source, validation);
  return Config::List{checksum_of(validation.x), checksum_of(validation.y)};
}

}  // namespace

bool overwrites_model(const TrainCommand& command) {
  std::error_code absent;
  return !is_for_weights(command.out) && fs::equivalent(command.out, command.model.path, absent);
}

void require_targets(const TrainCommand& command) {
  require_model_output(command.out);
  ModelFlags kept = command.model;
  if (overwrites_model(command)) {
    // It is checked as an output instead.
    if (kept.weights == kept.path) kept.weights.clear();
    kept.path.clear();
  }
  const WatchFlags& watching = command.watching;
  RunFiles files = files_of(kept, command.data, command.execution);
  files.reads_data("--validation-data", command.validation.path, command.data.options.source);
  files.reads_data("--validation-targets", command.validation.targets, {});
  files.writes("--out", command.out);
  files.writes("--history", command.history);
  files.writes("--csv-log", watching.csv_log);
  files.writes("--report", watching.report);
  files.writes_series("--save-best", watching.save_best);
  files.writes_series("--save-each", watching.save_each);
  for (const std::string run : {"train", "validation"})
    files.writes_series("--tensorboard",
                        within(watching.tensorboard, run + "/events.out.tfevents.{}.{}.octavo"));
  const fs::path& checkpoints = command.fit.checkpoint_dir;
  files.writes_series("the checkpoints",
                      within(checkpoints.empty() ? backup_dir(command) : checkpoints, "step-{}.checkpoint"));
  files.require_distinct();
}

fs::path backup_dir(const TrainCommand& command) {
  const fs::path out = command.out;
  const auto holds_out = [&](const std::string& data) { return !data.empty() && lies_in(out, data); };
  // In a folder of data, it would count as a class unless it were hidden.
  const bool hides = holds_out(command.data.path) || holds_out(command.validation.path);
  return out.parent_path() / ((hides ? "." : "") + out.filename().string() + ".checkpoints");
}

std::string backup_key(const TrainCommand& command, const Data& training, const Data& validation) {
  const Config::List streamed = holds_arrays(training)
                                    ? Config::List()
                                    : file_versions(command.data, command.data.options.source, training);
  // `fit` compares the layers, but not how they are connected.
  const Config architecture = ModelFile(command.model.path).read_config();
  return to_python_json(Config::List{architecture, streamed, identify_validation(command, validation),
                                     command.fit.validation_steps, command.watching.steering(),
                                     command.execution.precision});
}

}  // namespace octavo::cli
