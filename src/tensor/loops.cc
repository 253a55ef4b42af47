#include <algorithm>

#include "base/fail.h"
#include "ir/build.h"
#include "octavo/function.h"
#include "octavo/ops.h"
#include "tensor/row_tracking.h"
#include "tensor/trace.h"

namespace octavo {
namespace {

/// A traced loop body, closed over what it uses. Captures and variables that it only reads become
/// constants; variables that it writes become further carries, after its own.
class ClosedBody {
 public:
  ClosedBody(Trace& outer, const Tensors& initial, const Tensors& sequences,
             const std::function<Tensors(const Tensors& carries, const Tensors& slices)>& body)
      : outer_(outer), own_carries_(std::ssize(initial)), rows_(initial, sequences) {
    ir::Types slices = types_of(sequences);
    for (ir::Type& slice : slices) slice.shape.erase(slice.shape.begin());
    const Traced traced = [&] {
      Trace inner;
      const Tensors carry_arguments = inner.add_arguments(types_of(initial));
      const Tensors slice_arguments = inner.add_arguments(slices);
      rows_.enter(carry_arguments, slice_arguments);
      return inner.finish(rows_.leave(body(carry_arguments, slice_arguments)));
    }();
    graph = traced.graph;
    const ir::Values parameters = graph->parameters, results = graph->results;
    const std::int64_t captures = std::ssize(traced.captures);
    ir::Values constant_parameters = subvector(parameters, traced.arguments, captures);
    ir::Values carry_parameters = subvector(parameters, 0, own_carries_);
    constants = outer.values_of(traced.captures);
    carries = outer.values_of(initial);
    for (int i = 0; i < std::ssize(traced.variables); ++i) {
      const bool is_written = std::ranges::count(traced.written, i) > 0;
      if (is_written) written_.push_back(traced.variables[i]);
      (is_written ? carry_parameters : constant_parameters)
          .push_back(parameters[traced.arguments + captures + i]);
      (is_written ? carries : constants).push_back(outer.value_of(outer.read(traced.variables[i])));
    }
    graph->parameters = joined(constant_parameters, carry_parameters,
                               subvector(parameters, own_carries_, std::ssize(slices)));
    graph->results = joined(subvector(results, 0, own_carries_), subvector(results, traced.outputs),
                            subvector(results, own_carries_, traced.outputs - own_carries_));
  }

  /// Assigns the variables, and gives the loop's other results.
  Tensors finish(const ir::Values& results) const {
    for (int i = 0; i < std::ssize(written_); ++i)
      outer_.write(written_[i], outer_.wrap(results[own_carries_ + i]));
    return rows_.finish(
        outer_.wrap(joined(subvector(results, 0, own_carries_), subvector(results, std::ssize(carries)))));
  }

  std::shared_ptr<ir::Graph> graph;
  ir::Values constants, carries;

 private:
  Trace& outer_;
  std::int64_t own_carries_;
  LoopRows rows_;
  Variables written_;
};

void require_same_carries(std::string_view loop, const Tensors& returned, const Tensors& given) {
  if (returned.size() != given.size())
    refuse("{}: the body must return as many carries as it was given, {}, not {}", loop, given.size(),
           returned.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (type_of(returned[i]) == type_of(given[i])) continue;
    refuse(
        "{}: the body must return carries of the dtypes and shapes that it was given, but carry {} changes "
        "from {} to {}",
        loop, i, to_string(type_of(given[i])), to_string(type_of(returned[i])));
  }
}

}  // namespace

ScanResult scan(const std::function<ScanResult(const Tensors&, const Tensors&)>& body, const Tensors& initial,
                const Tensors& sequences, const ScanOptions& options) {
  if (sequences.empty() && options.length < 0) refuse("scan needs a sequence or a length");
  const std::int64_t length = options.length < 0 ? sequences[0].dim(0) : options.length;
  for (const Tensor& sequence : sequences) {
    if (sequence.dim(0) != length) refuse("scan: a sequence has length {}, not {}", sequence.dim(0), length);
  }
  const Tensors results = staged([&](Trace& trace) {
    const ClosedBody closed(trace, initial, sequences, [&](const Tensors& carries, const Tensors& current) {
      const ScanResult next = body(carries, current);
      require_same_carries("scan", next.carries, carries);
      return joined(next.carries, next.outputs);
    });
    return closed.finish(ir::scan(*closed.graph, closed.constants, closed.carries, trace.values_of(sequences),
                                  length, options.reverse));
  });
  return {subvector(results, 0, std::ssize(initial)), subvector(results, std::ssize(initial))};
}

void repeat(const Tensor& count, const std::function<void(const Tensor&)>& body) {
  staged([&](Trace& trace) {
    const ClosedBody closed(trace, {Tensor(0)}, {}, [&](const Tensors& carries, const Tensors&) {
      body(carries[0]);
      return Tensors{carries[0] + 1};
    });
    closed.finish(
        ir::repeat(closed.graph, trace.value_of(cast(count, int32)), closed.constants, closed.carries));
    return Tensors{};
  });
}

/// The condition is computed before the loop and at the end of each pass, so it may assign variables too.
Tensors while_loop(const std::function<Tensor(const Tensors&)>& condition,
                   const std::function<Tensors(const Tensors&)>& body, const Tensors& initial) {
  const auto with_condition = [&](const Tensors& values) {
    const Tensor holds = condition(values);
    if (holds.size() != 1)
      refuse("while_loop: the condition must be a single element, not of shape {}", to_string(holds.shape()));
    return joined(Tensors{reshape(cast(holds, boolean), {})}, values);
  };
  return staged([&](Trace& trace) {
    const ClosedBody closed(trace, with_condition(initial), {}, [&](const Tensors& carries, const Tensors&) {
      const Tensors next = body(subvector(carries, 1));
      require_same_carries("while_loop", next, initial);
      return with_condition(next);
    });
    const ir::LoopAttributes loop{closed.graph, std::ssize(closed.constants), std::ssize(closed.carries)};
    const ir::Values results =
        trace.graph().add(ir::while_op, joined(closed.constants, closed.carries), loop);
    return subvector(closed.finish(results), 1);
  });
}

}  // namespace octavo
