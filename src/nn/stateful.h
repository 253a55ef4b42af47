#pragma once

// States that each row of a batch hands on to the same row of the next.

#include "octavo/layer.h"

namespace octavo {

/// One state of every row of the global batch. Each replica holds all rows, so that it is mirrored like any
/// variable and the number of replicas makes no difference.
class RowState {
 public:
  RowState(const std::string& name, std::int64_t batch_size, const Shape& row);

  std::int64_t batch_size() const { return all_.shape()[0]; }
  /// For this replica's rows of `batch`. It refuses a batch of another size.
  Tensor read(const Tensor& batch) const;
  /// Rows that pad a short batch keep the state that they had.
  void write(const Tensor& rows) const;
  void reset() const;
  const Variable& variable() const { return all_; }

 private:
  Variable all_;
};

/// A layer that may keep RowStates.
class MayBeStateful {
 public:
  virtual ~MayBeStateful() = default;
  virtual bool is_stateful() const = 0;
  /// Not those of the layers inside it.
  virtual Variables own_states() const { return {}; }
  /// Tells a stateful layer how many rows it has. Otherwise its first call does.
  virtual void bind_batch_size(std::int64_t batch_size) = 0;
};

/// Whether it is stateful, or is a model with such a layer.
bool is_stateful(const Layer& layer);

/// What the first Input that fixes a batch size says, or `none`.
std::int64_t fixed_batch_size(const Symbols& inputs);
/// Binds a model's stateful layers to the batch size that its inputs must then fix.
void bind_states(const std::vector<Layer>& layers, const Symbols& inputs);

}  // namespace octavo
