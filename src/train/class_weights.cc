#include "train/class_weights.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "comm/processes.h"
#include "nn/outputs.h"
#include "train/batches.h"

namespace octavo {
namespace {

using ClassWeights = std::map<std::int64_t, double>;

/// Reads the classes in the batches of a model with one scored output.
class ClassReader {
 public:
  explicit ClassReader(const Model& model) {
    const std::vector<std::size_t> scored = scored_outputs(model);
    if (scored.size() != 1)
      refuse(
          "class weights need a model with one output to score; with several, give each its sample weights");
    scored_ = scored[0];
    output_ = model.outputs()[scored_].shape();
  }

  /// The number of classes that the output tells apart, if it shows that.
  std::int64_t class_count() const {
    return output_.size() > 1 && output_.back() > 1 ? output_.back() : none;
  }

  Tensor targets_in(const Data& batch) const {
    if (batch.sample_weight.defined()) refuse("class weights and sample weights cannot be used together");
    if (batch.y.empty()) refuse("class weights need targets");
    return batch.y[scored_];
  }

  std::vector<std::int64_t> classes(const Tensor& targets) const {
    const std::vector<float> values = targets.to_vector();
    const std::int64_t width = holds_labels(targets) ? 1 : targets.dim(-1);
    std::vector<std::int64_t> found;
    for (auto first = values.begin(); first != values.end(); first += width)
      found.push_back(width > 1 ? std::max_element(first, first + width) - first : std::llrint(*first));
    return found;
  }

  Tensor sample_weights(const Tensor& targets, const ClassWeights& weights) const {
    std::vector<float> values;
    for (const std::int64_t label : classes(targets)) {
      const auto found = weights.find(label);
      values.push_back(found == weights.end() ? 1.F : static_cast<float>(found->second));
    }
    Shape shape = targets.shape();
    if (!holds_labels(targets)) shape.pop_back();
    return {std::move(values), shape};
  }

 private:
  bool holds_labels(const Tensor& targets) const {
    return targets.rank() < std::max<std::int64_t>(2, std::ssize(output_));
  }

  std::size_t scored_ = 0;
  Shape output_;
};

ClassWeights summed_over_processes(const ClassWeights& counts) {
  Ints pairs;
  for (const auto& [label, rows] : counts)
    pairs.insert(pairs.end(), {label, static_cast<std::int64_t>(rows)});
  pairs.resize(std::ranges::max(processes::all_gather({std::ssize(pairs)})));
  pairs = processes::all_gather(pairs);
  ClassWeights all;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    if (pairs[i + 1] > 0) all[pairs[i]] += static_cast<double>(pairs[i + 1]);
  }
  return all;
}

/// As scikit-learn's "balanced": the weights average 1 over the rows.
ClassWeights balancing_weights(const Model& model, const Data& data, const ClassReader& reader,
                               std::int64_t batch_size) {
  ClassWeights counts;
  const auto count = [&](const Tensors& batch) {
    for (const std::int64_t label : reader.classes(reader.targets_in(unflatten_batch(model, batch))))
      ++counts[label];
  };
  if (holds_arrays(data)) {
    count(flatten_batch(model, data, true));
  } else {
    const detail::Batches own = flat_batches_of(model, data, batch_size, true);
    for (const Dataset& dataset : own.datasets) {
      if (dataset.cardinality() == Dataset::infinite)
        refuse("the dataset never ends, so its classes cannot be counted; give class_weight");
      DatasetIterator batches = dataset.iterator({});
      while (const std::optional<Tensors> batch = batches.next()) count(*batch);
    }
    if (model.strategy().num_processes() > 1 && own.of != detail::Batches::Of::all)
      counts = summed_over_processes(counts);
  }
  double total = 0;
  for (const auto& [label, rows] : counts) total += rows;
  for (auto& [label, weight] : counts) weight = total / (static_cast<double>(counts.size()) * weight);
  return counts;
}

void check_weights(const ClassWeights& weights, std::int64_t classes) {
  for (const auto& [label, weight] : weights) {
    if (!std::isfinite(weight) || weight < 0) refuse("class {} cannot weigh {}", label, weight);
    if (classes != none && label >= classes && weight != 0)
      refuse("class_weight names class {}, but the model's classes are 0 to {}", label, classes - 1);
  }
}

}  // namespace

std::function<Data(Data)> class_weigher(const Model& model, const Data& data, const FitOptions& options) {
  if (options.class_weight.empty() && !options.balance_classes) return nullptr;
  if (!options.class_weight.empty() && options.balance_classes)
    refuse("give either class_weight or balance_classes, not both");
  const ClassReader reader(model);
  check_weights(options.class_weight, reader.class_count());
  const ClassWeights weights = options.balance_classes
                                   ? balancing_weights(model, data, reader, options.batch_size)
                                   : options.class_weight;
  return [reader, weights](Data batch) {
    batch.sample_weight = reader.sample_weights(reader.targets_in(batch), weights);
    return batch;
  };
}

}  // namespace octavo
