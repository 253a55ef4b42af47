#pragma once

// Strings and 64-bit hashes have no place on a device. So a layer that needs them has two halves: the first
// runs on the host as a batch is read, and the step is fed its result and runs the second.

#include <map>

#include "ir/type.h"
#include "octavo/layer.h"

namespace octavo {

/// The values of one of a host layer's inputs.
struct HostInput {
  Tensor values;
  bool is_text;  // otherwise they are integers, which may be written out as strings
};

class HostLayer : public LayerDefinition {
 public:
  /// Any number of threads may call it.
  virtual Tensor run_on_host(const std::vector<HostInput>& inputs) const = 0;
  /// Of that result. A size that follows from the values is `none`.
  virtual ir::Type host_result_type(const std::vector<Shape>& inputs) const = 0;
  /// From that result to the layer's output.
  virtual Tensor finish(const Tensor& host_result) const = 0;
  /// Refuses a kind of input that the layer does not take.
  virtual void check_input(DType dtype) const = 0;

  Tensors call(const Tensors& inputs, const CallOptions& options) final;
  bool autocasts() const final { return false; }
  bool takes_activity_regularizer() const final { return false; }
};

/// Null for any other layer.
inline HostLayer* as_host_layer(const Layer& layer) { return dynamic_cast<HostLayer*>(&layer.definition()); }

/// While it lives, the host layers that this thread traces take their results from it.
class FedResults {
 public:
  FedResults();
  FedResults(const FedResults&) = delete;
  FedResults& operator=(const FedResults&) = delete;
  ~FedResults();

  /// In the order of the layer's calls.
  void add(const HostLayer& layer, Tensor result);
  /// Undefined if the layer was not fed. A model that is called again starts over.
  static Tensor next_for(const HostLayer& layer);

 private:
  struct Results {
    Tensors all;
    std::size_t taken = 0;
  };

  std::map<const HostLayer*, Results> results_;
  FedResults* outer_;
};

}  // namespace octavo
