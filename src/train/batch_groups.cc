#include "train/batch_groups.h"

#include "engine/cpu/parallel.h"

namespace octavo {

BatchGroups::BatchGroups(Predictor& predictor, const Replicas& replicas, bool may_read_ahead)
    : predictor_(predictor),
      replicas_(replicas),
      threads_(may_read_ahead && replicas.total() == 1 && is_host(replicas[0]) ? cpu::thread_count() : 1) {}

std::vector<Predictor::Launch> BatchGroups::launch_next(detail::Feed& feed) {
  if (group_size_ == 1) return {launch_alone(feed.next())};
  std::vector<Batch> batches;
  while (std::ssize(batches) < group_size_ && feed.has_next()) batches.push_back(feed.next());
  return launch_side_by_side(std::move(batches));
}

Predictor::Launch BatchGroups::launch_alone(Batch batch) {
  using namespace std::chrono_literals;
  // A slower batch keeps the cores busy by itself, and its working memory is not worth having several times.
  constexpr Clock::duration slowest = 2ms, quickest = slowest / 64;
  const Clock::time_point start = Clock::now();
  Predictor::Launch launch = predictor_.launch(replicas_, std::move(batch));
  const Clock::duration taken = std::max(Clock::now() - start, quickest);
  if (threads_ > 1 && taken < slowest && predictor_.keeps_no_state())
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
