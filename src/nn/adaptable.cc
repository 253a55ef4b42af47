#include "nn/adaptable.h"

#include "base/fail.h"
#include "base/vectors.h"
#include "nn/layer_internals.h"
#include "octavo/layers/categorical.h"
#include "tensor/trace.h"

namespace octavo {

void adapt_layer(const Layer& layer, const Dataset& batches) {
  concerning("layer '" + layer.name() + "'", [&] {
    const std::unique_ptr<Adaptation> adaptation = as_adaptable(layer)->start_adapting();
    if (batches.cardinality() == Dataset::infinite) refuse("it cannot be adapted to an endless dataset");
    const OnHost untraced;
    for (DatasetIterator all = batches.iterator(); const std::optional<Tensors> batch = all.next();) {
      const Tensor& x = batch->at(0);
      if (x.rank() == 0) refuse("it is adapted to batches, not to scalars");
      if (as_adaptable(layer)->adapts_weights())
        LayerInternals::prepare(layer, {joined(Shape{none}, subvector(x.shape(), 1))});
      adaptation->add(x);
    }
    adaptation->finish();
  });
}

void adapt_layer(const Layer& layer, const Tensor& rows) {
  constexpr std::int64_t rows_at_once = 1024;
  adapt_layer(layer, Dataset::from_tensor_slices(rows).batch(rows_at_once));
}

void AdaptedLayer::adapt(const Tensor& rows) const { adapt_layer(*this, rows); }
void AdaptedLayer::adapt(const Dataset& batches) const { adapt_layer(*this, batches); }

}  // namespace octavo
