#include "engine/remote/connection.h"

#include <thread>
#include <utility>

#include "base/fail.h"

namespace octavo::worker {

Connection::Connection(const Address& address)
    : name_("the worker at " + address.text()), stream_(open_stream(address)) {
  std::thread([this] { read_replies(); }).detach();
}

v1::Command& Connection::add() {
  const std::lock_guard lock(mutex_);
  if (!released_.empty())
    request_.add_commands()->mutable_release()->mutable_ids()->Add(released_.begin(), released_.end());
  released_.clear();
  return *request_.add_commands();
}

void Connection::release(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (!is_broken_) released_.push_back(id);
}

std::int64_t Connection::send() {
  constexpr std::int64_t most_ahead = 8;
  const bool is_written = !is_broken_ && stream_->write(request_);
  request_.Clear();
  ++sent_;
  wait(is_written ? most_ahead : 0);
  return sent_;
}

v1::Reply Connection::ask() {
  send();
  wait(0);
  const std::lock_guard lock(mutex_);
  return std::move(last_reply_);
}

void Connection::wait(std::int64_t most_unanswered) {
  std::unique_lock lock(mutex_);
  replied_.wait(lock, [&] { return failure_ ? has_answered(sent_) : has_answered(sent_ - most_unanswered); });
  if (const std::optional<v1::Failure> failure = std::exchange(failure_, std::nullopt)) {
    const std::string message = name_ + ": " + failure->message();
    if (failure->kind() == v1::Failure::OUT_OF_MEMORY) throw OutOfMemory(message);
    if (failure->kind() == v1::Failure::INVALID) throw InvalidInput(message);
    throw Error(message);
  }
  if (!is_broken_) return;
  lock.unlock();
  try {
    stream_->explain_end();
  } catch (const InvalidInput& error) {
    refuse("{}: {}", name_, error.what());
  } catch (const Error& error) {
    fail("{}: {}", name_, error.what());
  }
}

void Connection::read_replies() {
  for (v1::Reply reply; !is_broken_; replied_.notify_all()) {
    const bool is_read = stream_->read(reply);
    const std::lock_guard lock(mutex_);
    is_broken_ = !is_read;
    if (!is_read) continue;
    if (reply.has_failure() && !failure_) failure_ = reply.failure();
    last_reply_.Swap(&reply);
    ++answered_;
  }
}

}  // namespace octavo::worker
