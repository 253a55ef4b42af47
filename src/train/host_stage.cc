#include "train/host_stage.h"

#include <algorithm>

#include "base/fail.h"
#include "base/numbers.h"
#include "data/array_batches.h"
#include "data/gather_rows.h"
#include "nn/host/preprocessing_calls.h"
#include "nn/host/strings.h"
#include "nn/traced/recording.h"
#include "tensor/host.h"
#include "tensor/trace.h"
#include "train/batch_parts.h"

namespace octavo {
namespace {

Tensor stand_in_for(const Tensor& strings) {
  return {std::vector<std::int32_t>(strings.size()), strings.shape()};
}

/// A step of the user's own might call the model on other values than the batch's.
void require_usual_step(const Network& network) {
  if (!network.train_step && !(network.recording && network.recording->traced["own_steps"] == true)) return;
  refuse(
      "layer '{}' runs on the host, before the step, so it cannot be in a model with a training step of its "
      "own; apply it to the data instead",
      network.host_calls[0]->layer.name());
}

/// Only the results of the host layers' calls.
Tensors host_results(const Model& model, const Tensors& inputs) {
  const Network& network = Network::of(model);
  require_usual_step(network);
  if (inputs.size() != network.inputs.size())
    refuse("the model has {} input(s), but a batch holds {} tensor(s)", network.inputs.size(), inputs.size());
  const OnHost untraced;
  PreprocessingPass pass(network, inputs);
  Tensors results;
  for (const auto& call : network.host_calls) results.push_back(pass.host_result(*call));
  return results;
}

Tensors step_batch(const Model& model, Tensors batch, const Tensors& results) {
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    if (batch[i].dtype() == DType::string) batch[i] = stand_in_for(batch[i]);
  }
  return joined(std::move(batch), results);
}

ir::Type result_type(const detail::LayerCall& call) {
  std::vector<Shape> shapes;
  for (const Symbol& input : call.inputs) shapes.push_back(input.shape());
  return as_host_layer(call.layer)->host_result_type(shapes);
}

}  // namespace

bool has_host_stage(const Model& model) { return !Network::of(model).host_calls.empty(); }

Tensors run_host_stage(const Model& model, const Tensors& batch) {
  return has_host_stage(model) ? step_batch(model, batch, host_results(model, input_parts(model, batch)))
                               : batch;
}

detail::Batches with_host_stage(const Model& model, detail::Batches batches, bool reads_ahead) {
  if (!has_host_stage(model)) return batches;
  const auto run = [model](const Tensors& batch) { return run_host_stage(model, batch); };
  for (Dataset& dataset : batches.datasets)
    dataset =
        dataset.map(run, {.num_parallel_calls = reads_ahead && dataset.cardinality() != 1 ? autotune : 1});
  if (batches.sample_row) batches.sample_row = [run, row = batches.sample_row] { return run(row()); };
  return batches;
}

std::optional<Tensors> run_host_stage_ahead(const Model& model, const Tensors& arrays) {
  constexpr std::int64_t most_bytes = 256 << 20, rows_at_once = 1024;
  if (!has_host_stage(model)) return arrays;
  const std::int64_t rows = common_row_count(arrays);
  double bytes = 0;
  for (const auto& call : Network::of(model).host_calls) {
    const Shape row = subvector(result_type(*call).shape, 1);
    if (std::ranges::count(row, none) > 0) return std::nullopt;
    bytes += 4.0 * static_cast<double>(rows) * static_cast<double>(element_count(row));
  }
  if (bytes > most_bytes) return std::nullopt;
  if (rows <= rows_at_once) return run_host_stage(model, arrays);

  const auto run_piece = [&](const Tensor& start) {
    const std::int64_t first = start.item<std::int32_t>();
    Tensors inputs = input_parts(model, arrays);
    for (Tensor& input : inputs) input = host_rows(input, first, std::min(rows_at_once, rows - first));
    return host_results(model, inputs);
  };
  const Dataset pieces =
      Dataset::range(0, rows, rows_at_once).map(run_piece, {.num_parallel_calls = autotune});
  return step_batch(model, arrays, join_batches(pieces));
}

ir::Types types_after_host_stage(const Model& model, ir::Types types) {
  for (ir::Type& type : types) type.dtype = traced_dtype(type.dtype);
  for (const auto& call : Network::of(model).host_calls) types.push_back(result_type(*call));
  return types;
}

Tensors feed_host_layers(const Model& model, const Tensors& batch, FedResults& fed) {
  const SharedCalls& calls = Network::of(model).host_calls;
  const std::int64_t first = std::ssize(batch) - std::ssize(calls);
  for (std::size_t i = 0; i < calls.size(); ++i)
    fed.add(*as_host_layer(calls[i]->layer), batch.at(first + i));
  return subvector(batch, 0, first);
}

}  // namespace octavo
