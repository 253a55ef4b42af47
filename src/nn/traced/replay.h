#pragma once

#include "ir/autodiff.h"
#include "nn/traced/recorded_graph.h"
#include "tensor/trace.h"

namespace octavo {

/// One run through a recorded graph. It means what Keras computes on the real rows of the global batch: a
/// node that treats rows apart runs on each replica's part, and any other on the whole.
class Replay {
 public:
  Replay(Trace& trace, const std::vector<RecordedValue>& recorded, const HeldValues& arguments);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  void run(const RecordedBlock& block, const HeldValues& arguments);

  bool is_batch(std::size_t value) const { return recorded_[value].is_batch; }
  /// In the form that its node gave it.
  const HeldValue& held(std::size_t value) const;
  // These convert anew for each use, so that a gradient tape sees the conversion with the node that needs it.
  Tensor whole(std::size_t value) const;
  HeldValue split_if_possible(std::size_t value) const;
  /// Refuses a value that cannot be split, if it is to be.
  Tensor in_form(std::size_t value, bool is_split) const;
  Tensor as_recorded(std::size_t value) const { return in_form(value, is_batch(value)); }

  /// Runs `action` while the trace knows which entries of `batch` are padding. A row may have several.
  static void with_rows_of(const Tensor& batch, const std::function<void()>& action);

  /// Accepts what the running block's nodes within these [first, end) pairs have added to the trace.
  ir::NodeFilter nodes_within(const Config& spans) const;

 private:
  void run_node(const RecordedNode& node);

  Trace& trace_;
  std::optional<BatchRows> outer_rows_;
  const std::vector<RecordedValue>& recorded_;
  HeldValues values_;
  std::vector<int> starts_;  // the size of the trace's graph before each node of the running block
  const RecordedNode* node_ = nullptr;
};

}  // namespace octavo
