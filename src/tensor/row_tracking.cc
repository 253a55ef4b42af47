#include "tensor/row_tracking.h"

#include <algorithm>

#include "ir/build.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

using ir::RowAxis;
using ir::RowFacts;
using ir::Spread;

/// That of the trace which made `x`, if it has one and is still open.
ir::RowAnalysis* analysis_of(const Tensor& x) {
  if (Trace::current() == nullptr || !is_traced(x)) return nullptr;
  for (RowTracker* tracker = Trace::current()->row_tracker.get(); tracker != nullptr;
       tracker = tracker->outer.get()) {
    if (tracker->trace == Access::state(x).trace) return &tracker->analysis;
  }
  return nullptr;
}

std::vector<RowAxis> on_first_axis(std::vector<RowAxis> axes, std::optional<double> padding) {
  std::erase_if(axes, [](const RowAxis& rows) { return rows.axis != 0; });
  for (RowAxis& rows : axes) rows.padding = padding;
  return axes;
}

}  // namespace

void track_rows(const Tensors& batch) {
  Trace& trace = *Trace::current();
  const BatchRows& rows = trace.rows.value();
  trace.row_tracker = std::make_shared<RowTracker>(
      RowTracker{{trace.graph(), rows.capacity}, trace.id(), rows.here, nullptr});
  with_row_facts(rows.here, {.spread = Spread::varying});
  for (const Tensor& part : batch) with_row_facts(part, {{RowAxis{}}, Spread::varying});
}

std::shared_ptr<RowTracker> tracker_inside(const std::shared_ptr<RowTracker>& outer, const Trace& body) {
  if (!outer) return nullptr;
  return std::make_shared<RowTracker>(
      RowTracker{{body.graph(), outer->analysis.capacity()}, body.id(), outer->real_rows, outer});
}

RowFacts row_facts(const Tensor& x) {
  ir::RowAnalysis* analysis = analysis_of(x);
  return analysis == nullptr ? RowFacts{} : analysis->facts_of(Access::state(x).value);
}

Tensor with_row_facts(const Tensor& x, const RowFacts& facts) {
  if (ir::RowAnalysis* analysis = analysis_of(x)) analysis->declare(Access::state(x).value, facts);
  return x;
}

Tensor copy_with_row_facts(const Tensor& x, const RowFacts& facts) {
  if (analysis_of(x) == nullptr) return x;
  return with_row_facts(lift([](ir::Value v) { return ir::apply(ir::identity_op, {v}); }, x), facts);
}

Tensors without_rows(Tensors values) {
  for (Tensor& x : values) {
    const RowFacts facts = row_facts(x);
    if (!facts.axes.empty()) x = copy_with_row_facts(x, {.spread = facts.spread});
  }
  return values;
}

Tensor with_rows_of(const Tensor& x, const Tensor& batch, std::optional<double> padding) {
  std::vector<RowAxis> axes = on_first_axis(row_facts(batch).axes, padding);
  // The caller knows it for a batch, even where it is made of constants.
  if (axes.empty()) axes = on_first_axis(row_facts(as_batch(x)).axes, padding);
  return with_row_facts(x, {axes, Spread::varying});
}

Tensor as_batch(const Tensor& x, std::int64_t entries) {
  const ir::RowAnalysis* analysis = analysis_of(x);
  if (analysis == nullptr || !Trace::current()->rows) return x;
  if (x.rank() == 0 || x.dim(0) != analysis->capacity() * entries) return x;
  return with_row_facts(x, {{RowAxis{.inner = entries}}, Spread::varying});
}

RowFacts with_axis(RowFacts facts, std::int64_t axis) {
  for (RowAxis& rows : facts.axes) rows.axis += rows.axis >= axis ? 1 : 0;
  return facts;
}

RowFacts without_axis(RowFacts facts, std::int64_t axis) {
  std::erase_if(facts.axes, [&](const RowAxis& rows) { return rows.axis == axis; });
  for (RowAxis& rows : facts.axes) rows.axis -= rows.axis > axis ? 1 : 0;
  return facts;
}

LoopRows::LoopRows(const Tensors& initial, const Tensors& sequences) {
  for (const Tensor& carry : initial) {
    for (RowAxis& rows : carries_.emplace_back(row_facts(carry)).axes) rows.padding.reset();
  }
  for (const Tensor& sequence : sequences) sequences_.push_back(row_facts(sequence));
}

void LoopRows::enter(const Tensors& carries, const Tensors& slices) const {
  for (std::size_t i = 0; i < carries.size(); ++i) with_row_facts(carries[i], carries_[i]);
  for (std::size_t i = 0; i < slices.size(); ++i) with_row_facts(slices[i], without_axis(sequences_[i], 0));
}

Tensors LoopRows::leave(const Tensors& results) {
  for (const Tensor& result : results) results_.push_back(row_facts(result));
  return results;
}

Tensors LoopRows::finish(const Tensors& results) const {
  for (std::size_t i = 0; i < results.size(); ++i) {
    RowFacts facts = results_[i];
    if (i >= carries_.size()) {
      facts = with_axis(facts, 0);
      // A scan over the rows stacks an output for each.
      for (const RowFacts& sequence : sequences_)
        merge_row_axes(facts.axes, on_first_axis(sequence.axes, {}));
    }
    with_row_facts(results[i], facts);
  }
  return results;
}

}  // namespace octavo
