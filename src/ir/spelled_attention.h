#pragma once

#include "ir/attention_pattern.h"
#include "ir/autodiff.h"

namespace octavo::ir {

/// The places in one graph that spell attention out as a product, a softmax and a product.
///
/// The attention op has neither scores nor weights to show, and only later code tells whether they are
/// wanted. So the graph gets both forms, an identity node passes one of them on, and the other is dead.
class SpelledAttentions {
 public:
  /// Takes a new matmul's result, and gives the value to use in its place.
  Value notice(Value product);

  /// Switches to the attention op wherever `results` need no scores or weights, and none of those is among
  /// the `sources` of a gradient or off its tape. Elsewhere it switches back.
  void choose(const Values& results, const Values& sources = {}, const NodeFilter& is_taped = {}) const;

 private:
  struct Place {
    Value spelled;
    FusedAttention fused;
    Value chosen;
  };

  std::vector<Place> places_;
};

}  // namespace octavo::ir
