#include "tensor/index_checks.h"

#include <algorithm>
#include <chrono>

#include "base/fail.h"
#include "ir/analysis.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "octavo/ops.h"
#include "tensor/row_tracking.h"
#include "tensor/variable_state.h"

namespace octavo {
namespace {

using Clock = std::chrono::steady_clock;

struct PendingCheck {
  Variable extremes;
  detail::Placed copy;
  Clock::time_point due;
};

thread_local std::vector<PendingCheck> pending;  // the first that is due comes first

Tensor no_extremes() { return {std::vector<std::int32_t>{0, 0}, {2}}; }

void check_oldest() {
  const PendingCheck oldest = std::move(pending.front());
  pending.erase(pending.begin());
  detail::VariableState& state = Access::state(oldest.extremes);
  const engine::HostBufferPtr host =
      Access::engine(oldest.copy.device).download(oldest.copy.buffer, state.type);
  const auto* extremes = reinterpret_cast<const std::int32_t*>(host->data());
  if (extremes[0] >= 0 && extremes[1] < state.check->limit) return;
  // The error is reported once, and the same step can be run again on good data.
  const Tensor fresh = no_extremes();
  state.replace({&placement(fresh), 1});
  for (const PendingCheck& later : pending) Access::state(later.extremes).replace({&placement(fresh), 1});
  pending.clear();
  if (extremes[0] == not_an_index) {
    refuse(
        "{} must be whole numbers from 0 to {}, but one is missing (NaN) or has a fraction; correct it or "
        "remove its row",
        state.check->what, state.check->limit - 1);
  }
  refuse("{} must be from 0 to {}, but one is {}", state.check->what, state.check->limit - 1,
         extremes[0] < 0 ? extremes[0] : extremes[1]);
}

}  // namespace

Variable make_index_check(const detail::IndexCheck& check) {
  Variable extremes(no_extremes(), {.name = check.what, .trainable = false});
  Access::state(extremes).check = check;
  return extremes;
}

void queue_index_check(const Variable& extremes, const std::vector<detail::Placed>& copies) {
  // Each read from a device is a round trip. The extremes accumulate, so one read serves many launches.
  const Clock::time_point now = Clock::now();
  for (const detail::Placed& copy : copies) {
    const auto waiting = std::ranges::find_if(pending, [&](const PendingCheck& check) {
      return check.due > now && check.extremes.is(extremes) && check.copy.device == copy.device;
    });
    if (waiting != pending.end()) {
      waiting->copy = copy;
    } else {
      const Clock::time_point due = now + std::chrono::milliseconds(is_host(copy.device) ? 0 : 200);
      pending.insert(std::ranges::upper_bound(pending, due, {}, &PendingCheck::due), {extremes, copy, due});
    }
  }
}

void poll_index_checks() {
  while (!pending.empty() && pending.front().due <= Clock::now() && pending.front().copy.buffer->ready())
    check_oldest();
}

void finish_index_checks() {
  while (!pending.empty()) check_oldest();
}

void replay_index_checks(const Traced& traced, const Tensors& arguments) {
  staged([&](Trace& trace) {
    ir::Values inputs = trace.values_of(joined(arguments, traced.captures));
    std::vector<bool> unknown(inputs.size(), false);
    for (const Variable& variable : traced.variables) {
      const detail::VariableState& state = Access::state(variable);
      inputs.push_back(state.check ? trace.value_of(variable) : ir::full(trace.graph(), state.type, 0));
      unknown.push_back(!state.check);
    }
    // Depending on another variable spreads through a graph just as differing between replicas does.
    const std::vector<bool> depends_on_unknown = ir::varies_by_replica(*traced.graph, unknown);
    const ir::Values results = ir::inline_graph(*traced.graph, trace.graph(), inputs);
    for (std::size_t i = 0; i < traced.written.size(); ++i) {
      const Variable& variable = traced.variables[traced.written[i]];
      const std::size_t result = traced.outputs + i;
      if (Access::state(variable).check && !depends_on_unknown[result])
        variable.assign(trace.wrap(results[result]));
    }
    return Tensors{};
  });
}

Tensor checked_indices(const Tensor& indices, std::int64_t limit, const std::string& what) {
  const Variable extremes = make_index_check({limit, what});
  return staged([&](Trace&) {
    const Tensor ids = cast(indices, int32);
    const Tensors seen = split(extremes, 2);
    // Each replica keeps its own extremes, and padding repeats real ids.
    const Tensor all = without_rows({ids})[0];
    extremes.assign(concatenate({minimum(seen[0], min(all)), maximum(seen[1], max(all))}));
    return Tensors{ids};
  })[0];
}

}  // namespace octavo
