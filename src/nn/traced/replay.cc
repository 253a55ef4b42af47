#include "nn/traced/replay.h"

#include <algorithm>
#include <utility>

#include "base/axes.h"
#include "base/fail.h"
#include "base/notice.h"
#include "nn/host/strings.h"
#include "nn/steps_as_rows.h"
#include "octavo/ops.h"
#include "tensor/global_batch.h"

namespace octavo {

Replay::Replay(Trace& trace, const std::vector<RecordedValue>& recorded, const HeldValues& arguments)
    : trace_(trace), outer_rows_(trace.rows), recorded_(recorded), values_(recorded.size()) {
  const auto batch = std::ranges::find(arguments, true, &HeldValue::is_split);
  if (trace.rows || batch == arguments.end()) return;
  const std::int64_t rows = batch->tensor.dim(0);
  trace.rows =
      BatchRows{cast(rows, int32), cast(rows * trace.replicas(), int32), rows, Ints(trace.replicas(), rows)};
}

Replay::~Replay() { trace_.rows = std::move(outer_rows_); }

void Replay::run(const RecordedBlock& block, const HeldValues& arguments) {
  if (arguments.size() != block.parameters.size())
    refuse("a loop's body takes {} values, not {}", block.parameters.size(), arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) values_[block.parameters[i]] = arguments[i];
  std::vector<int> outer_starts = std::exchange(starts_, {});
  for (const RecordedNode& node : block.nodes) concerning(node.line, [&] { run_node(node); });
  starts_ = std::move(outer_starts);
}

void Replay::run_node(const RecordedNode& node) {
  node_ = &node;
  starts_.push_back(static_cast<int>(Trace::current()->graph().nodes().size()));
  const HeldValues results = node.compute(node, *this);
  if (results.size() != node.results.size())
    refuse("it gives {} results, but gave {} when it was traced", results.size(), node.results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [tensor, is_split] = results[i];
    const RecordedValue& recorded = recorded_[node.results[i]];
    // Python code may have read a size as fixed that was so only for the sizes it was traced with.
    if (!fits_shape(tensor.shape(), recorded.shape)) {
      refuse("it gives shape {}, but gave {} when it was traced; give the model's Input these sizes",
             to_string(tensor.shape()), to_string(recorded.shape));
    }
    values_[node.results[i]] = {with_mask(cast(tensor, traced_dtype(recorded.dtype)), {}), is_split};
  }
}

const HeldValue& Replay::held(std::size_t value) const {
  if (!values_[value].tensor.defined()) refuse("value {} has not been computed", value);
  return values_[value];
}

Tensor Replay::whole(std::size_t value) const {
  const auto& [tensor, is_split] = held(value);
  if (!is_split) return tensor;
  Tensor gathered = global_batch(tensor);
  if (replica_count() > 1 && node_ != nullptr)
    notice(node_->line + " mixes the rows of a batch, so each replica computes that for all the rows");
  return gathered;
}

HeldValue Replay::split_if_possible(std::size_t value) const {
  const HeldValue& given = held(value);
  if (given.is_split || !is_batch(value) || !Trace::current()->rows) return given;
  const Tensor own = own_rows(given.tensor);
  return own.defined() ? HeldValue{own, true} : given;
}

Tensor Replay::in_form(std::size_t value, bool is_split) const {
  if (!is_split) return whole(value);
  const HeldValue split = split_if_possible(value);
  if (!split.is_split)
    refuse("shape {} does not have a row for each row of the batch", to_string(split.tensor.shape()));
  return split.tensor;
}

void Replay::with_rows_of(const Tensor& batch, const std::function<void()>& action) {
  const std::optional<BatchRows>& rows = Trace::current()->rows;
  const std::int64_t entries = rows ? batch.dim(0) / std::max<std::int64_t>(rows->capacity, 1) : 1;
  std::optional<StepsAsRows> folded;
  if (entries > 1) folded.emplace(rows->capacity, entries, /*counts_steps=*/true);
  action();
}

ir::NodeFilter Replay::nodes_within(const Config& spans) const {
  std::vector<bool> is_within(starts_.back());
  std::size_t last_end = 0;
  for (const Config& span : spans.as_list()) {
    if (span.as_list().size() != 2) refuse("{} is not a span of nodes", to_string(span));
    const std::size_t first = checked_index(span.as_list()[0], starts_.size(), "node");
    const std::size_t end = checked_index(span.as_list()[1], starts_.size(), "node");
    if (first < last_end || end < first) refuse("the spans of nodes must be in order");
    std::fill(is_within.begin() + starts_[first], is_within.begin() + starts_[end], true);
    last_end = end;
  }
  return [is_within](const ir::Node& node) { return node.id >= std::ssize(is_within) || is_within[node.id]; };
}

}  // namespace octavo
