#include "engine/cpu/timeline.h"

#include <utility>

#include "engine/cpu/blockwise.h"
#include "engine/cpu/thread_pool.h"
#include "ir/analysis.h"

namespace octavo::cpu {
namespace {

thread_local Timeline* innermost = nullptr;

double seconds(Timeline::Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace

Timeline::Timeline() : outer_(std::exchange(innermost, this)) {}
Timeline::~Timeline() { innermost = outer_; }

bool Timeline::is_recording() { return innermost != nullptr; }

void Timeline::record(const Step& step, std::int64_t replicas, Clock::time_point start,
                      Clock::duration shared) {
  const double elapsed = seconds(Clock::now() - start);
  const ir::Node& node = *step.node;
  if (node.has(ir::Trait::loop) || node.is(blockwise_op)) return;  // their steps are recorded one by one
  const std::string kernel(node.has(ir::Trait::elementwise) ? "elementwise" : node.op->name);
  auto& [label, totals] = *totals_.try_emplace({node.scope.empty() ? "(other)" : node.scope, kernel}).first;
  totals.seconds += elapsed;
  totals.serial_seconds += elapsed - seconds(shared);
  totals.flops += ir::count_flops(node) * static_cast<double>(replicas);
  ++totals.calls;
  if (events_.size() < most_events) events_.push_back({&label, seconds(start - origin_), elapsed});
}

TimedStep::TimedStep(const Step& step, std::int64_t replicas)
    : timeline_(innermost), step_(step), replicas_(replicas) {
  if (timeline_ == nullptr) return;
  start_ = Timeline::Clock::now();
  shared_before_ = SharedWork::total_time();
}

TimedStep::~TimedStep() {
  if (timeline_ != nullptr)
    timeline_->record(step_, replicas_, start_, SharedWork::total_time() - shared_before_);
}

}  // namespace octavo::cpu
