#pragma once

#include "octavo/layer.h"

namespace octavo {

/// Marks a layer's call. The losses that layers add during an outermost one are kept, for this thread, until
/// that layer is next called.
class CallScope {
 public:
  explicit CallScope(const Layer& layer);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  static void add_loss(const Tensor& share);
  static Tensors losses_of(const Layer& outermost);

 private:
  bool is_outermost_;
};

}  // namespace octavo
