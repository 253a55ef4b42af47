#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/remote/transport.h"

namespace octavo::worker {

/// Sends commands to a worker in order, a few requests ahead of its replies. A command that fails after its
/// caller has gone on is reported by the next call. It must live until the process ends.
class Connection {
 public:
  explicit Connection(const Address& address);

  /// Held across commands that belong together. The calls below need it.
  std::unique_lock<std::mutex> lock() { return std::unique_lock(calling_); }
  /// A command to fill in. It leaves with the next `send` or `ask`.
  v1::Command& add();
  /// Returns the request's number.
  std::int64_t send();
  /// Sends, and waits for the reply.
  v1::Reply ask();
  std::uint64_t new_ids(std::uint64_t count) { return (next_id_ += count) - count; }

  // These three need no lock.
  void release(std::uint64_t id);
  bool has_answered(std::int64_t request) const { return answered_ >= request || is_broken_; }
  bool is_broken() const { return is_broken_; }

 private:
  void read_replies();
  /// Until at most so many requests are unanswered.
  void wait(std::int64_t most_unanswered);

  std::string name_;
  std::unique_ptr<Stream> stream_;

  std::mutex calling_;
  v1::Request request_;
  std::int64_t sent_ = 0;
  std::uint64_t next_id_ = 1;

  std::mutex mutex_;  // for the rest
  std::condition_variable replied_;
  std::atomic<std::int64_t> answered_ = 0;
  std::atomic<bool> is_broken_ = false;
  v1::Reply last_reply_;
  std::optional<v1::Failure> failure_;
  std::vector<std::uint64_t> released_;
};

}  // namespace octavo::worker
