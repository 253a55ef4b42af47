#pragma once

#include "data/records/record_source.h"
#include "octavo/model.h"
#include "preprocess/input_step.h"

namespace octavo {

/// Turns one record into one row of a model's inputs, targets and sample weights.
class RowConverter {
 public:
  RowConverter(const Model& model, const RecordSource& source, const Preprocessing& preprocessing);

  /// What a record must hold.
  const Requests& requests() const { return requests_; }
  Tensors operator()(const Tensors& record) const;
  /// Whether a record takes long enough to be worth a thread.
  bool is_costly() const { return is_costly_; }

 private:
  Requests requests_;
  std::vector<FieldStep> steps_;  // one for each request
  bool is_costly_ = false;
};

}  // namespace octavo
