// Each entry is sent to every process. A thread moves the messages, because the one that puts an entry may
// then wait for the others inside a plugin, and make no further MPI call.

#include "comm/module/table.h"

#include <mpi.h>

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "base/fail.h"

namespace octavo::mpi {
namespace {

class Table {
 public:
  Table() {
    int threading = 0, key = 0;
    MPI_Query_thread(&threading);
    if (threading != MPI_THREAD_MULTIPLE) refuse("MPI must be initialized with MPI_THREAD_MULTIPLE");
    MPI_Comm_dup(MPI_COMM_WORLD, &channel_);
    MPI_Comm_size(channel_, &processes_);
    mover_ = std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)))
        move_messages();
    });
    // MPI_Finalize deletes this attribute before anything else.
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
  }

  void put(const std::string& key, const std::string& value) {
    const std::lock_guard lock(mutex_);
    Outgoing& entry = outgoing_.emplace_back(
        Outgoing{std::to_string(key.size()) + ":" + key + value, std::vector<MPI_Request>(processes_)});
    for (int to = 0; to < std::ssize(entry.requests); ++to) {
      MPI_Isend(entry.message.data(), static_cast<int>(entry.message.size()), MPI_BYTE, to, 0, channel_,
                &entry.requests[to]);
    }
  }

  std::optional<std::string> get(const std::string& key, std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, timeout, [&] { return entries_.contains(key); })) return std::nullopt;
    return entries_.at(key);
  }

 private:
  struct Outgoing {
    std::string message;
    std::vector<MPI_Request> requests;
  };

  static int stop(MPI_Comm, int, void* table, void*) {
    static_cast<Table*>(table)->mover_ = {};
    return MPI_SUCCESS;
  }

  void move_messages() {
    while (receive_one()) arrived_.notify_all();
    const std::lock_guard lock(mutex_);
    outgoing_.remove_if([](Outgoing& entry) {
      int is_sent = 0;
      MPI_Testall(static_cast<int>(entry.requests.size()), entry.requests.data(), &is_sent,
                  MPI_STATUSES_IGNORE);
      return is_sent != 0;
    });
  }

  bool receive_one() {
    int is_waiting = 0, size = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, channel_, &is_waiting, &status);
    if (is_waiting == 0) return false;
    MPI_Get_count(&status, MPI_BYTE, &size);
    std::string message(size, '\0');
    MPI_Recv(message.data(), size, MPI_BYTE, status.MPI_SOURCE, 0, channel_, MPI_STATUS_IGNORE);
    const std::size_t key_start = message.find(':') + 1, key_size = std::stoul(message);
    const std::lock_guard lock(mutex_);
    entries_[message.substr(key_start, key_size)] = message.substr(key_start + key_size);
    return true;
  }

  MPI_Comm channel_{};
  int processes_ = 0;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::string, std::string> entries_;
  std::list<Outgoing> outgoing_;
  std::jthread mover_;
};

Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

}  // namespace

void open_table() { table(); }
void put(const std::string& key, const std::string& value) { table().put(key, value); }
std::optional<std::string> get(const std::string& key, std::chrono::milliseconds timeout) {
  return table().get(key, timeout);
}

}  // namespace octavo::mpi
