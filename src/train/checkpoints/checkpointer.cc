#include "train/checkpoints/checkpointer.h"

#include "base/fail.h"
#include "base/processes.h"
#include "tensor/random_state.h"
#include "train/checkpoints/identity.h"

namespace octavo {

Checkpointer::Checkpointer(const Model& model, const Data& training, const FitOptions& options)
    : options_(options) {
  if (options.checkpoint_every < 0 || !(options.checkpoint_seconds > 0))
    refuse("checkpoint_every cannot be negative, and checkpoint_seconds must be positive");
  const auto read = [&] {
    std::optional<Checkpoint> newest = folder_.emplace(options.checkpoint_dir).read_newest();
    identity_ = identify_run(model, training, options);
    if (newest) concerning(newest->path, [&] { require_same_run(newest->state); });
    return newest;
  };
  found = model.strategy().num_processes() > 1 ? shared_by_first_process(read) : read();
  if (found) {
    identity_ = found->state["identity"];
    adopt_seed(found->state["seed"].as_int());
  }
  signals_.emplace();
}

void Checkpointer::require_same_run(const Config& state) const {
  const auto refuse_as_other = [](const std::string& what) {
    refuse("it is from a run with another {}; repeat that run's settings, or use an empty checkpoint folder",
           what);
  };
  if (const Seed seed = current_seed(); seed.is_chosen && state["seed"] != seed.value)
    refuse_as_other("seed");
  for (const auto& [what, value] : identity_.as_object()) {
    // A program that calls `fit` again has the optimizer as the callbacks left it.
    if (value != state["identity"][what] && value != state["optimizer_when_saved"]) refuse_as_other(what);
  }
}

std::int64_t Checkpointer::steps_allowed(std::int64_t steps_so_far) const {
  const std::int64_t every = options_.checkpoint_every;
  return every > 0 ? every - steps_so_far % every : std::numeric_limits<std::int64_t>::max();
}

bool Checkpointer::is_due(std::int64_t steps_so_far) const {
  if (options_.checkpoint_every > 0 && steps_so_far % options_.checkpoint_every == 0) return true;
  return std::chrono::duration<double>(Clock::now() - saved_at_).count() >= options_.checkpoint_seconds;
}

void Checkpointer::save(Checkpoint captured, const RunState& run) {
  run.complete(captured);
  captured.state.set("identity", identity_);
  captured.state.set("optimizer_when_saved", identify_optimizer(run.fit.model));
  captured.state.set("seed", current_seed().value);
  const auto write = [&] {
    folder_->write(captured, run.progression.steps);
    return std::string();
  };
  // The others wait, since the launcher ends every process as soon as one has left.
  run.fit.model.strategy().num_processes() > 1 ? processes::from_first(write) : write();
  saved_at_ = Clock::now();
}

}  // namespace octavo
