#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "data/stages/transformation.h"
#include "engine/cpu/parallel.h"
#include "tensor/host.h"

namespace octavo {

using namespace detail;

namespace {

std::int64_t bytes_held(const Outcome& outcome) {
  std::int64_t bytes = 0;
  if (!outcome.element || !outcome.element->rows.empty()) return bytes;
  if (outcome.element->packed) return outcome.element->packed.size();
  for (const Tensor& tensor : *outcome.element->tensors) bytes += host_bytes(tensor);
  return bytes;
}

class Prefetching final : public ElementStream {
 public:
  Prefetching(Stream input, std::int64_t size) : input_(std::move(input)), size_(size) {}
  Prefetching(const Prefetching&) = delete;
  Prefetching& operator=(const Prefetching&) = delete;
  ~Prefetching() override {
    if (!reader_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    changed_.notify_one();
    reader_.join();
  }

  std::optional<Element> next() override {
    if (!reader_.joinable()) reader_ = std::thread([this] { read_ahead(); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty(); });
    if (ready_.front().is_end()) return std::nullopt;
    Outcome outcome = std::move(ready_.front());
    ready_.pop_front();
    bytes_ -= bytes_held(outcome);
    const bool wakes_reader = wants_more();
    lock.unlock();
    if (wakes_reader) changed_.notify_one();
    return outcome.release();
  }

  std::int64_t skip(std::int64_t count) override {
    return reader_.joinable() ? ElementStream::skip(count) : input_->skip(count);
  }

 private:
  /// Whether the buffer holds less than one `parts`th of its room.
  bool is_below(std::int64_t parts) const {
    constexpr std::int64_t most_elements = 64, most_bytes = 16 << 20;
    const std::int64_t count = std::ssize(ready_);
    if (size_ != autotune) return count * parts < size_;
    return count < 2 || (count * parts < most_elements && bytes_ * parts < most_bytes);
  }
  /// A full buffer is left to run half empty, since waking a thread costs more than a small element.
  bool wants_more() const { return is_below(2); }

  void read_ahead() {
    cpu::use_one_thread_here();
    for (bool ended = false; !ended;) {
      Outcome outcome = Outcome::of([&] { return input_->next(); });
      std::unique_lock lock(mutex_);
      ended = outcome.is_end();
      bytes_ += bytes_held(outcome);
      ready_.push_back(std::move(outcome));
      changed_.notify_one();
      if (!is_below(1)) changed_.wait(lock, [&] { return stopped_ || wants_more(); });
      ended = ended || stopped_;
    }
  }

  Stream input_;
  std::int64_t size_, bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;  // at most one of the two threads waits at a time
  std::deque<Outcome> ready_;
  bool stopped_ = false;
  std::thread reader_;
};

}  // namespace

Stream detail::prefetching(Stream input, std::int64_t buffer_size) {
  return std::make_unique<Prefetching>(std::move(input), buffer_size);
}

Dataset Dataset::prefetch(std::int64_t buffer_size) const {
  if (buffer_size == 0) return *this;
  if (buffer_size != autotune) require_at_least(0, buffer_size, "the prefetch buffer's size");
  return transformed(*this, cardinality(), [buffer_size](Stream input, std::uint64_t) {
    return prefetching(std::move(input), buffer_size);
  });
}

}  // namespace octavo
