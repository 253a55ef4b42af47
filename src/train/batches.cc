#include "train/batches.h"

#include <cmath>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "data/array_batches.h"
#include "distribute/steps.h"
#include "nn/network.h"
#include "nn/stateful.h"
#include "tensor/host.h"
#include "tensor/index_checks.h"
#include "tensor/random_state.h"
#include "train/files/file_rows.h"

namespace octavo {
namespace {

bool holds_arrays(const Data& data) {
  return !data.dataset && !data.datasets_from_function && (!data.files || !data.x.empty());
}

/// The arrays in a batch's order, after checking them against the model's inputs and outputs.
Tensors checked_arrays(const Model& model, const Data& data, bool with_targets) {
  const Network& network = Network::of(model);
  if (data.x.size() != network.inputs.size()) {
    refuse("the model has {} input(s) ({}), but was given {} array(s)", network.inputs.size(),
           join(model.input_names()), data.x.size());
  }
  for (std::size_t i = 0; i < data.x.size(); ++i) network.conformed_shape(i, data.x[i].shape());
  Tensors arrays = data.x;
  if (!with_targets || (data.y.empty() && network.train_step)) return arrays;
  if (data.y.size() != network.outputs.size()) {
    refuse("the model has {} output(s) ({}), but was given {} array(s) of targets", network.outputs.size(),
           join(model.output_names()), data.y.size());
  }
  arrays.insert(arrays.end(), data.y.begin(), data.y.end());
  if (data.sample_weight.defined()) arrays.push_back(data.sample_weight);
  return arrays;
}

void check_stateful_batches(const Model& model, std::int64_t batch_size, bool shuffled) {
  if (!is_stateful(model)) return;
  const std::int64_t fixed = fixed_batch_size(model.inputs());
  if (fixed != none && fixed != batch_size)
    refuse("model '{}' is stateful, so the batch size must be its Input's, {}, not {}", model.name(), fixed,
           batch_size);
  if (shuffled)
    notice("shuffling hands a stateful layer's states to unrelated rows; turn it off to keep them in order");
}

}  // namespace

detail::Batches batches_of(const Model& model, const Data& data, std::int64_t batch_size, bool with_targets,
                           std::optional<std::int64_t> first_step) {
  if (!data.dataset && !data.datasets_from_function)
    check_stateful_batches(model, batch_size, first_step.has_value());
  if (holds_arrays(data))
    return {{array_batches(checked_arrays(model, data, with_targets), batch_size, first_step)}};
  if (data.sample_weight.defined())
    refuse("with a dataset, sample weights must be the last tensor of each batch");
  if (data.dataset) return {{*data.dataset}};
  if (data.datasets_from_function)
    return detail::batches_from_function(data.datasets_from_function,
                                         model.strategy().num_replicas_in_sync());
  return {{data.files->batches(
      batch_size, first_step ? std::optional(shuffle_random(*first_step).bits()) : std::nullopt)}};
}

ir::Types types_in_batch(const Model& model, const Data& data, bool with_targets) {
  Tensors batch = with_targets ? ir::joined(data.x, data.y) : data.x;
  if (with_targets && data.sample_weight.defined()) batch.push_back(data.sample_weight);
  if (holds_arrays(data)) return types_of(batch);
  if (!data.dataset && !data.datasets_from_function) return types_of(data.files->first_row());
  const std::optional<Tensors> first =
      batches_of(model, data, 1, with_targets).datasets[0].iterator({}).next();
  if (!first) refuse("the dataset has no batches");
  return types_of(*first);
}

void check_indices(const Model& model, const Data& data, std::int64_t batch_size,
                   detail::FunctionState& step) {
  if (data.empty() || !holds_arrays(data)) return;
  detail::FunctionState& checks = step.derived("index checks", [&] {
    return [&step](const Tensors& batch) {
      replay_index_checks(step.trace(types_of(batch), 1), batch);
      return Tensors{};
    };
  });
  const Replicas host(1);
  detail::Feed feed(host, batches_of(model, data, batch_size, true), false);
  while (feed.has_next()) run_on_batch(checks, host, feed.next());
}

Data split_off_validation(const Model& model, Data& data, double share) {
  if (data.dataset || data.datasets_from_function)
    refuse("validation_split needs arrays; with a dataset, give validation_data");
  if (!(share > 0 && share < 1)) refuse("validation_split must lie between 0 and 1, not {}", share);
  Data held_out = data;
  const std::int64_t rows =
      holds_arrays(data) ? common_row_count(checked_arrays(model, data, true)) : data.files->count_records();
  const auto kept = static_cast<std::int64_t>(std::floor(static_cast<double>(rows) * (1 - share)));
  if (kept == 0 || kept == rows)
    refuse("{} rows are too few to hold out a share of {} for validation", rows, share);
  if (data.files) {
    held_out.files = data.files->part(kept, rows - kept);
    data.files = data.files->part(0, kept);
  }
  const auto cut = [&](Tensor& first, Tensor& second) {
    first = host_rows(first, 0, kept);
    second = host_rows(second, kept, rows - kept);
  };
  for (std::size_t i = 0; i < data.x.size(); ++i) cut(data.x[i], held_out.x[i]);
  for (std::size_t i = 0; i < data.y.size(); ++i) cut(data.y[i], held_out.y[i]);
  if (data.sample_weight.defined()) cut(data.sample_weight, held_out.sample_weight);
  return held_out;
}

}  // namespace octavo
