#pragma once

#include <string>
#include <vector>

#include "octavo/model.h"

#pragma GCC visibility push(default)
namespace octavo {

struct TrainableRule {
  std::string pattern;  ///< for whole names of layers, with the shell's `*`, `?` and `[...]`
  bool trainable = false;
};

/// Freezes or unfreezes the layers whose names match, rule by rule, so that a later rule overrides an earlier
/// one. Nested models are searched too, and one that matches stands for all of its layers. Nothing changes if
/// a pattern matches no layer.
///
/// If a compiled model now trains other weights than before, its optimizer starts again with the same
/// options, as when a model is compiled anew in Keras.
void set_trainable_layers(const Model& model, const std::vector<TrainableRule>& rules);

}  // namespace octavo
#pragma GCC visibility pop
