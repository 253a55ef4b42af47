#include "train/batch_parts.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "base/vectors.h"
#include "data/array_batches.h"
#include "nn/network.h"
#include "nn/outputs.h"
#include "nn/traced/recorded_steps.h"
#include "octavo/interop.h"
#include "preprocess/raw_values.h"
#include "tensor/host.h"

namespace octavo {
namespace {

/// The scored outputs' tensors, from one for each output or from just those.
Tensors of_scored_outputs(const Model& model, const Tensors& given, const std::string& what) {
  const std::vector<std::size_t> scored = scored_outputs(model);
  if (given.size() == scored.size()) return given;
  if (given.size() != model.outputs().size()) {
    refuse("the model has {} output(s) ({}), but was given {} array(s) of {}", model.outputs().size(),
           join(model.output_names()), given.size(), what);
  }
  Tensors kept;
  for (const std::size_t output : scored) kept.push_back(given[output]);
  return kept;
}

Tensors checked_weights(const Model& model, const Data& data) {
  if (data.output_sample_weights.empty())
    return data.sample_weight.defined() ? Tensors{data.sample_weight} : Tensors{};
  if (data.sample_weight.defined()) refuse("give sample weights for all outputs or for each, not both");
  Tensors weights = of_scored_outputs(model, data.output_sample_weights, "sample weights");
  const std::int64_t rows = common_row_count(data.x);
  for (Tensor& weight : weights) {
    if (!weight.defined()) weight = Tensor(std::vector<float>(rows, 1), {rows});
  }
  return weights;
}

/// A recorded step checks its batch itself, whose parts need not match the model's inputs and outputs.
Tensors flat_as_given(const Data& data) {
  Tensors flat = joined(data.x, data.y, Tensors{data.sample_weight}, data.output_sample_weights);
  std::erase_if(flat, [](const Tensor& part) { return !part.defined(); });
  return flat;
}

Data parts_as_recorded(const RecordedSteps& steps, const Tensors& flat) {
  const std::int64_t weights = std::ssize(flat) - steps.input_count - steps.target_count;
  if (weights < 0)
    refuse("each batch must hold {} input(s) and {} target(s), but it holds {} tensor(s)", steps.input_count,
           steps.target_count, flat.size());
  Data batch(subvector(flat, 0, steps.input_count), subvector(flat, steps.input_count, steps.target_count),
             weights == 1 ? flat.back() : Tensor());
  if (weights > 1) batch.output_sample_weights = subvector(flat, std::ssize(flat) - weights);
  return batch;
}

}  // namespace

Tensors flatten_batch(const Model& model, const Data& data, bool with_targets) {
  if (with_targets && recorded_steps(model) != nullptr) return flat_as_given(data);
  const Network& network = Network::of(model);
  if (data.x.size() != network.inputs.size()) {
    refuse("the model has {} input(s) ({}), but was given {} array(s)", network.inputs.size(),
           join(model.input_names()), data.x.size());
  }
  Tensors arrays;
  for (std::size_t i = 0; i < data.x.size(); ++i) {
    arrays.push_back(from_raw_values(model, i, data.x[i]));
    network.check_input(i, arrays.back());
  }
  if (!with_targets || (data.y.empty() && network.train_step)) return arrays;
  const Tensors targets = of_scored_outputs(model, data.y, "targets");
  if (!std::ranges::all_of(targets, &Tensor::defined))
    refuse("an output with a loss or a metric has no targets");
  return joined(std::move(arrays), targets, checked_weights(model, data));
}

Data unflatten_batch(const Model& model, const Tensors& flat) {
  if (const RecordedSteps* steps = recorded_steps(model)) return parts_as_recorded(*steps, flat);
  const std::vector<std::size_t> scored = scored_outputs(model);
  const std::int64_t inputs = std::ssize(model.inputs()), targets = std::ssize(scored);
  const std::int64_t rest = std::ssize(flat) - inputs;
  if (rest == 0 && Network::of(model).train_step) return {flat, Tensors{}};
  if (rest != targets && rest != targets + 1 && rest != 2 * targets) {
    refuse(
        "each batch must hold {} input(s), {} target(s) and perhaps sample weights, but it holds {} "
        "tensor(s)",
        inputs, targets, flat.size());
  }
  const auto by_output = [&](std::int64_t first) {
    Tensors spread(model.outputs().size());
    for (std::int64_t i = 0; i < targets; ++i) spread[scored[i]] = flat[first + i];
    return spread;
  };
  Data batch(subvector(flat, 0, inputs), by_output(inputs), rest == targets + 1 ? flat.back() : Tensor());
  if (rest > targets + 1) batch.output_sample_weights = by_output(inputs + targets);
  return batch;
}

bool has_unscored_outputs(const Model& model) {
  return recorded_steps(model) == nullptr && scored_outputs(model).size() < model.outputs().size();
}

Tensors drop_unscored(const Model& model, const Tensors& batch) {
  const std::int64_t inputs = std::ssize(model.inputs()), outputs = std::ssize(model.outputs());
  if (std::ssize(batch) < inputs + outputs) return batch;
  const Tensors weights = subvector(batch, inputs + outputs);
  return joined(
      subvector(batch, 0, inputs), of_scored_outputs(model, subvector(batch, inputs, outputs), "targets"),
      std::ssize(weights) == outputs ? of_scored_outputs(model, weights, "sample weights") : weights);
}

}  // namespace octavo
