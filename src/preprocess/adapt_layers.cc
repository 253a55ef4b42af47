#include "preprocess/adapt_layers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/notice.h"
#include "base/text.h"
#include "data/array_batches.h"
#include "nn/adaptable.h"
#include "nn/host/preprocessing_calls.h"
#include "octavo/interop.h"
#include "preprocess/file_rows.h"
#include "preprocess/trained.h"
#include "tensor/host.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

using detail::LayerCall;

bool is_unadapted(const LayerCall* call) {
  const Adaptable* layer = as_adaptable(call->layer);
  return layer != nullptr && layer->needs_adapting();
}

bool feeds_trained_weights(const Model& model, const LayerCall& call) {
  const std::set<const LayerCall*> before = calls_before(call);
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    if (before.contains(&model.inputs()[i].call()) && has_learned_from(model, i)) return true;
  }
  return false;
}

bool may_adapt(const Model& model, const LayerCall& call) {
  if (trained_layer_before(call)) return false;
  // Without adapting it is the identity, which the weights may have learned from.
  if (as_adaptable(call.layer)->adapts_weights()) return !feeds_trained_weights(model, call);
  if (is_traced(model)) {
    refuse(
        "layer '{}' was never adapted, and is part of traced code; adapt it in Keras, and trace the model "
        "again",
        call.layer.name());
  }
  if (feeds_trained_weights(model, call)) {
    refuse(
        "layer '{}' was never adapted, but the weights are already trained, and new ids would scramble what "
        "they have learned; load the .keras file that they were trained in, or adapt the layer in Keras",
        call.layer.name());
  }
  return true;
}

Dataset training_inputs(const Data& data, double validation_split) {
  constexpr std::int64_t most_rows = 1024, most_bytes = 4 << 20;
  const bool is_loaded = !data.x.empty();
  std::int64_t row_bytes = 1;
  for (const Tensor& x : is_loaded ? data.x : data.files->first_row()) row_bytes += host_bytes(x) / x.dim(0);
  const std::int64_t batch_size = std::clamp<std::int64_t>(most_bytes / row_bytes, 1, most_rows);
  if (validation_split == 0)
    return is_loaded ? array_batches(data.x, batch_size) : data.files->batches(batch_size, false, {});
  if (is_loaded && !(data.files && data.files->skips_bad_records())) {
    Tensors kept;
    for (const Tensor& x : data.x) kept.push_back(host_rows(x, 0, training_rows(x.dim(0), validation_split)));
    return array_batches(kept, batch_size);
  }
  const std::int64_t records = data.files->count_records();
  return data.files->split(training_rows(records, validation_split), records)
      .first->batches(batch_size, false, {});
}

/// All in one pass over the data. A layer that is called twice learns from both calls.
void adapt_together(const Model& model, const std::vector<const LayerCall*>& calls, const Dataset& batches) {
  std::map<const Adaptable*, std::unique_ptr<Adaptation>> adaptations;
  const auto with_adaptation = [&](const LayerCall* call, const auto& use) {
    concerning("layer '" + call->layer.name() + "'", [&] {
      std::unique_ptr<Adaptation>& adaptation = adaptations[as_adaptable(call->layer)];
      if (!adaptation) adaptation = as_adaptable(call->layer)->start_adapting();
      use(*adaptation);
    });
  };
  const OnHost untraced;
  for (DatasetIterator all = batches.iterator(); const std::optional<Tensors> batch = all.next();) {
    PreprocessingPass pass(Network::of(model), *batch);
    for (const LayerCall* call : calls)
      with_adaptation(call, [&](Adaptation& adaptation) { adaptation.add(pass.value_of(call->inputs[0])); });
  }
  std::set<const Adaptable*> finished;
  for (const LayerCall* call : calls) {
    if (finished.insert(as_adaptable(call->layer)).second)
      with_adaptation(call, [](Adaptation& adaptation) { adaptation.finish(); });
  }
}

}  // namespace

void adapt_layers(const Model& model, const Data& data, double validation_split) {
  const SharedCalls calls = flat_calls(Network::of(model));
  std::vector<const LayerCall*> waiting;
  for (const auto& call : calls) {
    if (is_unadapted(call.get()) && may_adapt(model, *call)) waiting.push_back(call.get());
  }
  std::vector<std::string> names;
  while (!waiting.empty()) {
    const auto waits_for_another = [&](const LayerCall* call) {
      const std::set<const LayerCall*> before = calls_before(*call);
      return std::ranges::any_of(waiting, [&](const LayerCall* other) { return before.contains(other); });
    };
    std::vector<const LayerCall*> ready, later;
    for (const LayerCall* call : waiting) (waits_for_another(call) ? later : ready).push_back(call);
    adapt_together(model, ready, training_inputs(data, validation_split));
    for (const LayerCall* call : ready) {
      const std::string name = "'" + call->layer.name() + "'";
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    std::erase_if(later, std::not_fn(is_unadapted));
    waiting = later;
  }
  if (!names.empty()) notice(fmt::format("adapted {} to the training data", join_first(names)));
}

}  // namespace octavo
