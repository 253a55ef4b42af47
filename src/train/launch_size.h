#pragma once

// How much work goes into one launch.

#include <optional>
#include <string>

#include "distribute/steps.h"

namespace octavo {

/// Stacks of `chosen` batches, if a device can hold that many. With 0, enough that a launch's fixed cost
/// disappears and few enough that progress stays visible. `parts` is one replica's batch.
Stacking choose_stacking(const ir::Graph& step, const engine::Capabilities& engine, const ir::Types& parts,
                         std::int64_t chosen);

/// Fits `largest` to runs of `steps` steps (negative if unknown), such that one program serves a whole run.
/// `compiled_slots` is kept between runs, so that runs of other lengths seldom compile again.
Stacking fit_to_run(Stacking largest, std::int64_t steps, std::int64_t& compiled_slots);

/// Advice for a TPU, if a replica's batch leaves much of its tiles empty.
std::optional<std::string> tile_hint(std::int64_t rows_per_replica, std::int64_t replicas);

/// The rows per replica to try after `rows` that did not fit: at most half, and `share` of them.
std::int64_t fewer_rows(std::int64_t rows, double share = 0.5);
/// What to do when a batch does not fit, and `smaller` rows per replica may.
std::string smaller_batch_advice(std::int64_t rows_per_replica, std::int64_t smaller, std::int64_t replicas);

}  // namespace octavo
