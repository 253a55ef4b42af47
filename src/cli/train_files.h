#pragma once

// Where `train` writes.

#include "cli/commands.h"

namespace octavo::cli {

/// Whether --out is MODEL, the one input that a run may replace. Weights alone never replace a model.
bool overwrites_model(const TrainCommand& command);

/// Before any work, so that none is lost to a path that cannot be written, and no file to a slip.
void require_targets(const TrainCommand& command);

/// Where the run is saved without --checkpoint-dir.
std::filesystem::path backup_dir(const TrainCommand& command);
/// What decides the run's result, and is not among the things that `fit` compares by itself.
std::string backup_key(const TrainCommand& command, const Data& training, const Data& validation);

}  // namespace octavo::cli
