#include "nn/added_losses.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/shares.h"

namespace octavo {
namespace {

struct Added {
  const LayerDefinition* outermost;
  std::optional<std::weak_ptr<LayerDefinition>> life;  // a trainer's handle on its model owns nothing
  Tensor loss;
};

thread_local std::vector<Added> added;
thread_local const Layer* outermost_layer = nullptr;

}  // namespace

CallScope::CallScope(const Layer& layer) : is_outermost_(outermost_layer == nullptr) {
  if (!is_outermost_) return;
  outermost_layer = &layer;
  std::erase_if(added, [&](const Added& entry) {
    return entry.outermost == &layer.definition() || (entry.life && entry.life->expired());
  });
}

CallScope::~CallScope() {
  if (is_outermost_) outermost_layer = nullptr;
}

void CallScope::add_loss(const Tensor& share) {
  if (outermost_layer == nullptr) refuse("add_loss must be called from a layer's call");
  Added& entry = added.emplace_back(Added{&outermost_layer->definition(), {}, as_share(share)});
  if (outermost_layer->shared().use_count() > 0) entry.life = outermost_layer->shared();
}

Tensors CallScope::losses_of(const Layer& outermost) {
  Tensors losses;
  for (const Added& entry : added) {
    if (entry.outermost == &outermost.definition()) losses.push_back(entry.loss);
  }
  return losses;
}

}  // namespace octavo
