#include "train/batches.h"

#include <algorithm>
#include <tuple>

#include "base/console.h"
#include "base/fail.h"
#include "base/notice.h"
#include "base/numbers.h"
#include "base/text.h"
#include "data/array_batches.h"
#include "data/stages/generated.h"
#include "distribute/steps.h"
#include "nn/network.h"
#include "nn/outputs.h"
#include "nn/stateful.h"
#include "octavo/interop.h"
#include "preprocess/file_rows.h"
#include "tensor/host.h"
#include "tensor/index_checks.h"
#include "tensor/random_state.h"
#include "train/host_stage.h"

namespace octavo {
namespace {

/// This process's rows of each batch, unless it is alone or some process would have none.
std::optional<detail::FileRows::Share> own_share(const Replicas& replicas, std::int64_t batch_size) {
  const std::int64_t each = divide_up(batch_size, replicas.total()) * std::ssize(replicas),
                     first = each * replicas.process;
  if (replicas.processes == 1 || each * (replicas.processes - 1) >= batch_size) return std::nullopt;
  return {{batch_size, first, std::min(each, batch_size - first)}};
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

bool holds_arrays(const Data& data) {
  return !data.dataset && !data.datasets_from_function && (!data.files || !data.x.empty());
}

bool is_steered(const Data& data) {
  return data.dataset && dynamic_cast<const detail::Steered*>(&data.dataset->stage()) != nullptr;
}

bool shuffles(const Model& model, const FitOptions& options) {
  return options.shuffle.value_or(!is_stateful(model));
}

Data with_weights(Data data, const Tensor& sample_weight) {
  if (sample_weight.defined()) data.sample_weight = sample_weight;
  return data;
}

detail::Batches flat_batches_of(const Model& model, const Data& data, std::int64_t batch_size,
                                bool with_targets, std::optional<std::int64_t> first_step) {
  if (!data.dataset && !data.datasets_from_function)
    check_stateful_batches(model, batch_size, first_step.has_value());
  if (holds_arrays(data))
    return {{array_batches(flatten_batch(model, data, with_targets), batch_size, first_step,
                           is_stateful(model))}};
  if (data.sample_weight.defined() || !data.output_sample_weights.empty())
    refuse("with a dataset, sample weights must be the last tensor of each batch");
  const auto scored = [&](const Dataset& batches) {
    if (!with_targets || !has_unscored_outputs(model)) return batches;
    return batches.map([model](const Tensors& batch) { return drop_unscored(model, batch); });
  };
  if (data.dataset) return {{data.has_only_scored_targets ? *data.dataset : scored(*data.dataset)}};
  if (data.datasets_from_function) {
    const auto make = [&](const InputContext& context) {
      return scored(data.datasets_from_function(context));
    };
    return detail::batches_from_function(make, replicas_of(model.strategy()));
  }
  const auto seed = first_step ? std::optional(shuffle_random(*first_step).bits()) : std::nullopt;
  const auto share =
      data.files->can_be_shared() ? own_share(replicas_of(model.strategy()), batch_size) : std::nullopt;
  const Dataset batches = scored(data.files->batches(batch_size, is_stateful(model), seed, share));
  if (!share) return {{batches}};
  const auto sample_row = [model, files = data.files, with_targets] {
    return with_targets && has_unscored_outputs(model) ? drop_unscored(model, files->first_row())
                                                       : files->first_row();
  };
  return {{batches}, detail::Batches::Of::process, sample_row};
}

detail::Batches batches_of(const Model& model, const Data& data, std::int64_t batch_size, bool with_targets,
                           std::optional<std::int64_t> first_step) {
  if (has_host_stage(model) && holds_arrays(data)) {
    if (const auto arrays = run_host_stage_ahead(model, flatten_batch(model, data, with_targets))) {
      check_stateful_batches(model, batch_size, first_step.has_value());
      return {{array_batches(*arrays, batch_size, first_step, is_stateful(model))}};
    }
  }
  return with_host_stage(model, flat_batches_of(model, data, batch_size, with_targets, first_step),
                         /*reads_ahead=*/!is_steered(data));
}

ir::Types types_in_batch(const Model& model, const Data& data, bool with_targets) {
  if (holds_arrays(data)) return types_of(flatten_batch(model, data, with_targets));
  if (!data.dataset && !data.datasets_from_function) {
    const Tensors row = data.files->first_row();
    return types_of(with_targets && has_unscored_outputs(model) ? drop_unscored(model, row) : row);
  }
  const std::optional<Tensors> first =
      flat_batches_of(model, data, 1, with_targets).datasets[0].iterator({}).next();
  if (!first) refuse("the dataset has no batches");
  return types_of(*first);
}

ir::Types types_in_step(const Model& model, const Data& data, bool with_targets) {
  if (!has_host_stage(model)) return types_in_batch(model, data, with_targets);
  constexpr std::int64_t rows = 32;  // their longest text gives a length that the model leaves open
  const Dataset batches =
      flat_batches_of(model, data, is_stateful(model) ? fixed_batch_size(model.inputs()) : rows, with_targets)
          .datasets[0];
  const std::optional<Tensors> first = batches.iterator({}).next();
  if (!first) refuse("the dataset has no batches");
  return types_of(run_host_stage(model, *first));
}

void check_indices(const Model& model, const Data& data, const detail::Batches& batches,
                   std::int64_t batch_size, detail::FunctionState& step) {
  if (data.empty() || !holds_arrays(data)) return;
  detail::FunctionState& checks = step.derived("index checks", [&] {
    return [&step](const Tensors& batch) {
      replay_index_checks(step.trace(types_of(batch), 1), batch);
      return Tensors{};
    };
  });
  const Replicas host(1);
  // Their arrays have been through the host stage already.
  const std::optional<Tensors> arrays = arrays_behind(batches.datasets[0]);
  const detail::Batches in_order =
      arrays ? detail::Batches{{array_batches(*arrays, batch_size, {}, is_stateful(model))}}
             : batches_of(model, data, batch_size, true);
  detail::Feed feed(host, in_order, false);
  while (feed.has_next()) {
    check_interrupt();
    run_on_batch(checks, host, feed.next());
  }
}

Data split_off_validation(const Model& model, Data& data, double share) {
  if (data.dataset || data.datasets_from_function)
    refuse("validation_split needs arrays; with a dataset, give validation_data");
  Data held_out = data;
  const std::int64_t rows =
      holds_arrays(data) ? common_row_count(flatten_batch(model, data, true)) : data.files->count_records();
  std::int64_t kept = training_rows(rows, share);
  if (data.files) {
    // Rows that are skipped must not move the boundary, since a vocabulary may have been learned up to it.
    const bool has_lost_rows = holds_arrays(data) && data.files->skips_bad_records();
    const std::int64_t records = has_lost_rows ? data.files->count_records_in_order() : rows;
    const std::int64_t boundary = training_rows(records, share);
    std::tie(data.files, held_out.files) = data.files->split(boundary, records);
    if (has_lost_rows) kept = std::min(data.files->count_rows_in_order(), rows);
  }
  if (kept == 0 || kept == rows)
    refuse("{} rows are too few to hold out a share of {} for validation", rows, share);
  const auto cut = [&](Tensor& first, Tensor& second) {
    if (!first.defined()) return;
    first = host_rows(first, 0, kept);
    second = host_rows(second, kept, rows - kept);
  };
  for (std::size_t i = 0; i < data.x.size(); ++i) cut(data.x[i], held_out.x[i]);
  for (std::size_t i = 0; i < data.y.size(); ++i) cut(data.y[i], held_out.y[i]);
  cut(data.sample_weight, held_out.sample_weight);
  for (std::size_t i = 0; i < data.output_sample_weights.size(); ++i)
    cut(data.output_sample_weights[i], held_out.output_sample_weights[i]);
  return held_out;
}

}  // namespace octavo
