#include "nn/stateful.h"

#include <algorithm>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/vectors.h"
#include "nn/layers/common.h"
#include "nn/network.h"
#include "octavo/interop.h"
#include "octavo/ops.h"
#include "octavo/replica.h"

namespace octavo {

RowState::RowState(const std::string& name, std::int64_t batch_size, const Shape& row)
    : all_(float32, joined(Shape{batch_size}, row), [=] { return zeros(joined(Shape{batch_size}, row)); },
           {.name = name, .trainable = false}) {}

Tensor RowState::read(const Tensor& batch) const {
  const std::int64_t rows = batch.dim(0);
  if (rows != divide_up(batch_size(), replica_count())) {
    refuse("it is stateful, and takes batches of {} rows, not {}", batch_size(), rows * replica_count());
  }
  return replica_count() == 1 ? all_.value() : take(all_, replica_id() * rows + arange(rows));
}

void RowState::write(const Tensor& rows) const {
  const Tensor own = where(with_rank(row_mask(rows), rows.rank()), cast(rows, float32), read(rows));
  all_.assign(slice(all_gather(own), 0, 0, batch_size()));
}

void RowState::reset() const { all_.assign(zeros(all_.shape())); }

bool is_stateful(const Layer& layer) {
  if (const auto* network = dynamic_cast<const Network*>(&layer.definition()))
    return std::ranges::any_of(network->layers, is_stateful);
  const auto* holder = dynamic_cast<const MayBeStateful*>(&layer.definition());
  return holder != nullptr && holder->is_stateful();
}

static Variables states_within(const Layer& layer) {
  const auto* holder = dynamic_cast<const MayBeStateful*>(&layer.definition());
  Variables states = holder == nullptr ? Variables() : holder->own_states();
  for (const auto& [path, inner] : LayerInternals::nested_layers(layer))
    states = joined(std::move(states), states_within(inner));
  return states;
}

Variables recurrent_states(const Model& model) { return states_within(model); }

std::int64_t fixed_batch_size(const Symbols& inputs) {
  for (const Symbol& input : inputs) {
    const Config size = input.call().layer.get_config()["batch_shape"].as_list().at(0);
    if (size.is_int()) return size.as_int();
  }
  return none;
}

void bind_states(const std::vector<Layer>& layers, const Symbols& inputs) {
  for (const Layer& layer : layers) {
    auto* holder = dynamic_cast<MayBeStateful*>(&layer.definition());
    if (holder == nullptr || !holder->is_stateful()) continue;
    const std::int64_t batch_size = fixed_batch_size(inputs);
    if (batch_size == none)
      refuse("layer '{}' is stateful, so the model's Input needs a batch_size", layer.name());
    concerning(fmt::format("layer '{}'", layer.name()), [&] { holder->bind_batch_size(batch_size); });
  }
}

}  // namespace octavo
