#pragma once

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>

namespace octavo {

/// Objects that serve one thread at a time. It has as many as have been in use at once, and allocates only
/// to add one.
template <class T>
class Pool {
  struct Entry {
    template <class Make>
    explicit Entry(const Make& make) : object(make()) {}

    T object;
    std::thread::id last_user{};
  };

 public:
  /// One of the objects, for as long as this lives.
  class Loan {
   public:
    /// `make` returns a new one if all are in use.
    template <class Make>
    Loan(Pool& pool, const Make& make) : pool_(pool) {
      pool.lend(borrowed_);
      if (borrowed_.empty()) borrowed_.emplace_back(make);
      borrowed_.front().last_user = std::this_thread::get_id();
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      const std::lock_guard lock(pool_.mutex_);
      pool_.idle_.splice(pool_.idle_.begin(), borrowed_);
    }

    T* operator->() { return &borrowed_.front().object; }

   private:
    Pool& pool_;
    std::list<Entry> borrowed_;
  };

 private:
  /// The one that this thread used last is in its core's cache.
  void lend(std::list<Entry>& to) {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return;
    const auto own = std::ranges::find(idle_, std::this_thread::get_id(), &Entry::last_user);
    to.splice(to.begin(), idle_, own == idle_.end() ? idle_.begin() : own);
  }

  std::mutex mutex_;
  std::list<Entry> idle_;
};

}  // namespace octavo
