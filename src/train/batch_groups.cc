#include "train/batch_groups.h"

#include "engine/cpu/parallel.h"
#include "engine/cpu/timeline.h"

namespace octavo {
namespace {

/// A profile sees only its own thread.
bool can_use_helpers(const Replicas& replicas) {
  return replicas.total() == 1 && is_host(replicas[0]) && !cpu::Timeline::is_recording();
}

}  // namespace

BatchGroups::BatchGroups(Predictor& predictor, const Replicas& replicas, bool may_read_ahead)
    : predictor_(predictor),
      replicas_(replicas),
      threads_(may_read_ahead && can_use_helpers(replicas) ? cpu::thread_count() : 1) {}

std::vector<Predictor::Launch> BatchGroups::launch_next(detail::Feed& feed) {
  std::vector<Batch> batches;
  while (std::ssize(batches) < group_size_ && feed.has_next()) batches.push_back(feed.next());
  if (group_size_ > 1 && feed.has_next()) return launch_side_by_side(std::move(batches));
  // A short last batch may have to be traced, which needs this thread's settings.
  Batch last = std::move(batches.back());
  batches.pop_back();
  std::vector<Predictor::Launch> launches = launch_side_by_side(std::move(batches));
  launches.push_back(launch_alone(std::move(last)));
  return launches;
}

Predictor::Launch BatchGroups::launch_alone(Batch batch) {
  using namespace std::chrono_literals;
  // A slower batch may need more working memory than is worth having once for each thread.
  constexpr Clock::duration slowest = 2ms, quickest = slowest / 64;
  const Clock::duration shared_before = cpu::SharedWork::total_time();
  const Clock::time_point start = Clock::now();
  Predictor::Launch launch = predictor_.launch(replicas_, std::move(batch));
  const Clock::duration taken = std::max(Clock::now() - start, quickest);
  const bool used_one_core = cpu::SharedWork::total_time() == shared_before;
  if (threads_ > 1 && used_one_core && taken < slowest && predictor_.keeps_no_state())
    group_size_ = threads_ * (slowest / taken);
  return launch;
}

std::vector<Predictor::Launch> BatchGroups::launch_side_by_side(std::vector<Batch> batches) {
  std::vector<Predictor::Launch> launches(batches.size());
  std::vector<std::exception_ptr> errors(batches.size());
  cpu::parallel_for(threads_, std::ssize(batches), [&](std::int64_t i, int) {
    try {
      launches[i] = predictor_.launch(replicas_, std::move(batches[i]));
    } catch (...) {
      errors[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return launches;
}

}  // namespace octavo
