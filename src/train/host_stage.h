#pragma once

// The stage of the input pipeline in which a model's host layers run. A step's batch is a flat batch with
// zeros in place of its strings, and after that the result of each host layer's call.

#include "distribute/feed.h"
#include "nn/host/host_layer.h"
#include "octavo/model.h"

namespace octavo {

bool has_host_stage(const Model& model);

/// From a flat batch to a step's.
Tensors run_host_stage(const Model& model, const Tensors& batch);
/// The same for each batch. If it `reads_ahead`, several threads share the work.
detail::Batches with_host_stage(const Model& model, detail::Batches batches, bool reads_ahead);
/// The same for all the rows at once, on several threads, so that no epoch repeats it. Nothing if the results
/// would be large, or if their shapes depend on the batch.
std::optional<Tensors> run_host_stage_ahead(const Model& model, const Tensors& arrays);
/// The types of a step's batch, from those of a flat one.
ir::Types types_after_host_stage(const Model& model, ir::Types types);

/// For tracing a step: hands the host layers their results, and returns the flat batch.
Tensors feed_host_layers(const Model& model, const Tensors& batch, FedResults& fed);

}  // namespace octavo
