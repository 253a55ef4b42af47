#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "data/stages/transformation.h"
#include "engine/cpu/parallel.h"

namespace octavo {

using namespace detail;

namespace {

using Transform = std::function<Tensors(const Tensors&)>;

Element mapped(Element element, std::uint64_t key, const Transform& transform) {
  return {std::make_shared<Tensors>(call_on(element, key, transform)),
          {},
          element.batch_size,
          std::move(element.origin)};
}

/// One call of the function. Whichever thread claims it first runs it.
class Task {
 public:
  Task(Outcome input, std::uint64_t key, const Transform& transform)
      : outcome_(std::move(input)), key_(key), transform_(transform) {}

  void run_unless_claimed() {
    if (claimed_.exchange(true)) return;
    if (outcome_.element)
      outcome_ = Outcome::of([&] { return mapped(std::move(*outcome_.element), key_, transform_); });
    done_ = true;
    done_.notify_one();
  }
  /// Afterwards no thread is in the function.
  void cancel() {
    if (claimed_.exchange(true)) done_.wait(false);
  }
  bool is_done() const { return done_; }
  std::optional<Element> wait() {
    done_.wait(false);
    return outcome_.release();
  }

 private:
  Outcome outcome_;
  std::uint64_t key_;
  const Transform& transform_;
  std::atomic<bool> claimed_ = false, done_ = false;
};

/// Threads that all maps share. They last, because each keeps the programs that it has compiled.
class Workers {
 public:
  static void submit(std::shared_ptr<Task> task, int threads) {
    static auto* const workers = new Workers;
    {
      const std::lock_guard lock(workers->mutex_);
      for (; workers->threads_ < threads; ++workers->threads_) std::thread([] { workers->work(); }).detach();
      workers->tasks_.push_back(std::move(task));
    }
    workers->has_tasks_.notify_one();
  }

 private:
  void work() {
    cpu::use_one_thread_here();
    while (true) {
      std::unique_lock lock(mutex_);
      has_tasks_.wait(lock, [&] { return !tasks_.empty(); });
      const std::shared_ptr<Task> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task->run_unless_claimed();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_tasks_;
  std::deque<std::shared_ptr<Task>> tasks_;
  int threads_ = 0;
};

class Mapping final : public ElementStream {
 public:
  /// At most `window` calls are under way, on `threads` threads, of which the reader's is one.
  Mapping(Stream input, HostRandom keys, const Transform& transform, int threads, int window)
      : input_(std::move(input)), keys_(keys), transform_(transform), threads_(threads), window_(window) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() override {
    for (const auto& task : tasks_) task->cancel();
  }

  std::optional<Element> next() override {
    if (threads_ == 1) {
      std::optional<Element> element = input_->next();
      return element ? std::optional(mapped(std::move(*element), keys_.bits(), transform_)) : std::nullopt;
    }
    submit_more();
    if (tasks_.empty()) return std::nullopt;
    // Helping instead of waiting also means that a map within a map cannot run out of threads.
    for (auto task = tasks_.begin(); task != tasks_.end() && !tasks_.front()->is_done(); ++task)
      (*task)->run_unless_claimed();
    const std::shared_ptr<Task> oldest = std::move(tasks_.front());
    tasks_.pop_front();
    return oldest->wait();
  }

  std::int64_t skip(std::int64_t count) override {
    if (!tasks_.empty()) return ElementStream::skip(count);
    const std::int64_t skipped = input_->skip(count);
    for (std::int64_t i = 0; i < skipped; ++i) keys_.bits();
    return skipped;
  }

 private:
  void submit_more() {
    while (std::ssize(tasks_) < window_) {
      Outcome input = Outcome::of([&] { return input_->next(); });
      if (input.is_end()) return;
      const std::uint64_t key = input.element ? keys_.bits() : 0;
      Workers::submit(tasks_.emplace_back(std::make_shared<Task>(std::move(input), key, transform_)),
                      threads_ - 1);
    }
  }

  Stream input_;
  HostRandom keys_;
  const Transform& transform_;
  int threads_, window_;
  std::deque<std::shared_ptr<Task>> tasks_;
};

}  // namespace

Dataset Dataset::map_lists(Transform transform, const MapOptions& options) const {
  constexpr int most_calls = 1024;
  const int calls = options.num_parallel_calls;
  if (calls != autotune && (calls < 1 || calls > most_calls))
    refuse("num_parallel_calls must be autotune or from 1 to {}, not {}", most_calls, calls);
  const int threads = calls == autotune ? cpu::thread_count() : calls;
  const int window = calls == autotune ? 4 * threads : calls;  // the slack evens out slow elements
  return transformed_at_random(
      *this, cardinality(), [=, transform = std::move(transform)](Stream input, HostRandom keys) {
        return std::make_unique<Mapping>(std::move(input), keys, transform, threads, window);
      });
}

}  // namespace octavo
