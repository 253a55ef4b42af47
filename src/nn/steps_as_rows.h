#pragma once

#include <optional>

#include "octavo/ops.h"
#include "tensor/trace.h"

namespace octavo {

/// While it lives, each row of the traced batch stands for `length` rows. Unless `counts_steps`, losses
/// still divide by the real rows, so that they add up over the steps, as in Keras's TimeDistributed.
class StepsAsRows {
 public:
  StepsAsRows(std::int64_t rows, std::int64_t length, bool counts_steps = false) {
    if (trace_ == nullptr) return;
    outer_ = trace_->rows;
    const BatchRows real = outer_ && outer_->capacity == rows
                               ? *outer_
                               : BatchRows{cast(rows, int32), cast(rows * trace_->replicas(), int32), rows};
    trace_->rows = BatchRows{real.here * length, counts_steps ? real.everywhere * length : real.everywhere,
                             rows * length, outer_ ? outer_->exact : Ints(trace_->replicas(), rows)};
    for (std::int64_t& count : trace_->rows->exact) count *= length;
  }
  StepsAsRows(const StepsAsRows&) = delete;
  StepsAsRows& operator=(const StepsAsRows&) = delete;
  ~StepsAsRows() {
    if (trace_ != nullptr) trace_->rows = std::move(outer_);
  }

 private:
  Trace* trace_ = Trace::current();
  std::optional<BatchRows> outer_;
};

}  // namespace octavo
