#pragma once

#include <memory>

#include "octavo/layer.h"

namespace octavo {

class Dataset;

/// One run of Keras's `adapt`. The layer changes only in `finish`.
class Adaptation {
 public:
  virtual ~Adaptation() = default;
  virtual void add(const Tensor& batch) = 0;
  virtual void finish() = 0;
};

/// A layer that learns from data before training.
class Adaptable {
 public:
  virtual ~Adaptable() = default;
  /// Whether it was neither adapted nor given what it would learn.
  virtual bool needs_adapting() const = 0;
  /// Whether it learns weights. Those take their shape from the data, and change nothing until they are
  /// adapted.
  virtual bool adapts_weights() const { return false; }
  virtual std::unique_ptr<Adaptation> start_adapting() = 0;
};

/// Null for any other layer.
inline Adaptable* as_adaptable(const Layer& layer) { return dynamic_cast<Adaptable*>(&layer.definition()); }

/// To the first tensor of each batch.
void adapt_layer(const Layer& layer, const Dataset& batches);
void adapt_layer(const Layer& layer, const Tensor& rows);

}  // namespace octavo
