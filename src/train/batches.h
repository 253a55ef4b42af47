#pragma once

#include <optional>

#include "distribute/feed.h"
#include "octavo/model.h"
#include "tensor/function_state.h"
#include "train/batch_parts.h"

namespace octavo {

bool holds_arrays(const Data& data);
/// Whether callbacks may change what it gives; see `steered_by_callbacks`.
bool is_steered(const Data& data);
/// With these sample weights, if they are defined.
Data with_weights(Data data, const Tensor& sample_weight);

/// The datasets that `data` holds or makes, or batches of its rows; see `array_batches` for `first_step`.
detail::Batches flat_batches_of(const Model& model, const Data& data, std::int64_t batch_size,
                                bool with_targets, std::optional<std::int64_t> first_step = {});
/// The same as a step takes them, after the host stage.
detail::Batches batches_of(const Model& model, const Data& data, std::int64_t batch_size, bool with_targets,
                           std::optional<std::int64_t> first_step = {});

/// The types of the tensors in a flat batch, with any number of rows.
ir::Types types_in_batch(const Model& model, const Data& data, bool with_targets);

/// The same after the host stage.
ir::Types types_in_step(const Model& model, const Data& data, bool with_targets);

/// Refuses an id or label anywhere in the arrays that `step` would refuse, without running the model.
/// `batches` are those that were made of them for the step.
void check_indices(const Model& model, const Data& data, const detail::Batches& batches,
                   std::int64_t batch_size, detail::FunctionState& step);

/// Cuts the last `share` of the rows off `data`, and returns them.
Data split_off_validation(const Model& model, Data& data, double share);

}  // namespace octavo
