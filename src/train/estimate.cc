#include "octavo/estimate.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/numbers.h"
#include "distribute/steps.h"
#include "distribute/target.h"
#include "ir/analysis.h"
#include "ir/passes/simplify.h"
#include "nn/losses/common.h"
#include "nn/outputs.h"
#include "nn/stateful.h"
#include "train/batches.h"
#include "train/host_stage.h"
#include "train/launch_size.h"
#include "train/out_of_memory.h"
#include "train/trainer.h"

namespace octavo {
namespace {

ir::Type implied_target(const Shape& output, LossTargets::Kind kind) {
  if (kind == LossTargets::Kind::sequence) return {int32, {none, none}};
  if (kind == LossTargets::Kind::sparse) return {int32, subvector(output, 0, std::ssize(output) - 1)};
  return {float32, output};
}

ir::Types implied_types(const Model& model, bool with_targets) {
  ir::Types types;
  for (const Symbol& input : model.inputs()) types.push_back({input.dtype(), input.shape()});
  for (const std::size_t i : with_targets ? scored_outputs(model) : std::vector<std::size_t>())
    types.push_back(implied_target(model.outputs()[i].shape(), loss_targets(model, i).kind));
  return types;
}

ir::Types batch_types(const Model& model, const StepOptions& options) {
  if (options.training) model.optimizer();  // refuses a model that is not compiled
  if (!options.like.empty()) return types_in_step(model, options.like, options.training);
  ir::Types types = types_after_host_stage(model, implied_types(model, options.training));
  for (const ir::Type& type : types) {
    if (std::ranges::count(type.shape, none) == 1) continue;
    refuse("shape {} leaves sizes open; give data of the real shape", to_string(type.shape));
  }
  return types;
}

ir::Types with_rows(ir::Types types, std::int64_t rows) {
  for (ir::Type& type : types) type.shape.at(0) = rows;
  return types;
}

/// A step as `fit` or `predict` would launch it on the target.
struct PlannedStep {
  /// `like` gives the types of a batch, in place of the options.
  PlannedStep(const Model& model, const StepOptions& options, const ir::Types& like = {})
      : target(options.target.empty() ? local_target(model.strategy().devices())
                                      : find_target(options.target)),
        replicas(target.local.empty() && options.replicas > 0 ? options.replicas : target.devices),
        processes(target.local.empty() ? 1 : model.strategy().num_processes()),
        rows(divide_up(options.batch_size, replicas * processes)) {
    if (options.batch_size < 1) refuse("the batch size must be positive, not {}", options.batch_size);
    const std::shared_ptr<Trainer> trainer = Trainer::of(model);
    detail::FunctionState& step =
        options.training ? Access::state(trainer->train_step) : Access::state(trainer->predict_step);
    const ir::Types parts = with_rows(like.empty() ? batch_types(model, options) : like, rows);
    if (options.training)
      stacking = choose_stacking(*trace_on_batches(step, replicas, parts).graph, target.capabilities, parts,
                                 model.compile_options()->steps_per_execution);
    traced = trace_on_batches(step, replicas, parts, stacking);
    settings = compile_options(traced, Replicas(replicas));
    std::iota(settings.devices.begin(), settings.devices.end(), 0);
  }

  Estimate measure() const { return estimate(target, *traced.graph, settings); }

  Target target;
  int replicas, processes;  // the step is measured as one process would run it alone
  std::int64_t rows;
  Stacking stacking;
  Traced traced;
  engine::CompileOptions settings;
};

/// For a step that does not fit. Each trial is a compilation, so the next is scaled by what the last one
/// needed.
std::string advice_that_fits(const Model& model, StepOptions options, const ir::Types& like,
                             const PlannedStep& step, Estimate found) {
  if (is_stateful(model)) return "give the model's Input a smaller batch size";
  constexpr double usable = 0.8;  // the data and the runtime need room too
  const std::int64_t replicas = std::int64_t{step.replicas} * step.processes;
  std::int64_t rows = step.rows;
  while (!found.fits) {
    const double room = usable * static_cast<double>(step.target.memory_bytes);
    rows =
        found.cost ? fewer_rows(rows, room / static_cast<double>(found.cost->peak_bytes)) : fewer_rows(rows);
    if (rows == 0) break;
    options.batch_size = rows * replicas;
    found = PlannedStep(model, options, like).measure();
  }
  return smaller_batch_advice(step.rows, rows, replicas);
}

std::string advice_after_failure(const Model& model, bool training, const ir::Types& parts) {
  const std::int64_t rows = parts[0].shape[0], replicas = model.strategy().num_replicas_in_sync();
  const StepOptions options{.batch_size = rows * replicas, .training = training};
  std::string guess = smaller_batch_advice(rows, fewer_rows(rows), replicas);
  try {
    const PlannedStep step(model, options, parts);
    const Estimate found = step.measure();
    return found.fits ? guess : advice_that_fits(model, options, parts, step, found);
  } catch (const Error&) {
    return guess;  // the device may be in no state to compile
  }
}

}  // namespace

void with_batch_size_advice(const Model& model, bool training, const ir::Types& parts,
                            const std::function<void()>& action) {
  try {
    action();
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(fmt::format("{}; {}", error.what(), advice_after_failure(model, training, parts)));
  }
}

StepEstimate estimate_step(const Model& model, const StepOptions& options) {
  const PlannedStep step(model, options);
  const Estimate found = step.measure();
  StepEstimate result{.target = step.target.name,
                      .replicas = step.replicas,
                      .steps_per_execution = step.stacking.slots,
                      .flops = ir::count_flops(*ir::simplify(*step.traced.graph)) * step.replicas,
                      .device_bytes = step.target.memory_bytes,
                      .fits = found.fits};
  if (found.cost) {
    result.peak_bytes = found.cost->peak_bytes;
    result.bytes_accessed = found.cost->bytes_accessed;
  }
  if (!found.fits) {
    result.advice = found.shortfall + "; " + advice_that_fits(model, options, {}, step, found);
  } else if (step.target.capabilities.pads_to_tiles) {
    result.advice = tile_hint(step.rows, step.replicas).value_or("");
  }
  return result;
}

std::string step_as_stablehlo(const Model& model, const StepOptions& options) {
  const PlannedStep step(model, options);
  return to_stablehlo(step.target, *step.traced.graph, step.settings);
}

std::int64_t largest_batch_size(const Model& model, const StepOptions& options) {
  constexpr std::int64_t tile = 8, most_tiles = 16;
  StepOptions trial = options;
  trial.batch_size = 1;
  const PlannedStep smallest(model, trial);
  const std::int64_t unit = tile * smallest.replicas * smallest.processes,
                     capacity = smallest.target.memory_bytes;
  // Room is left for the training data and as much validation data, where those would stay on the devices.
  const bool keeps_data = options.training && !smallest.target.capabilities.uses_host_buffers;
  const std::int64_t reserved =
      keeps_data ? 2 * detail::resident_bytes(joined(options.like.x, options.like.y), capacity) : 0;
  // The largest is tried first, because it usually fits and each trial is a compilation.
  std::int64_t fitting = 0, too_many = most_tiles + 1;
  for (std::int64_t tiles = most_tiles; tiles > fitting; tiles = (fitting + too_many) / 2) {
    trial.batch_size = tiles * unit;
    const Estimate step = PlannedStep(model, trial).measure();
    (step.fits && (reserved == 0 || step.cost->peak_bytes + reserved <= capacity) ? fitting : too_many) =
        tiles;
  }
  if (fitting == 0)
    throw OutOfMemory(
        fmt::format("a batch of {} does not fit; try a smaller batch size, or a larger device", unit));
  return fitting * unit;
}

}  // namespace octavo
