#include "base/notice.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "base/console.h"
#include "base/processes.h"

namespace octavo {

void notice(const std::string& text) {
  if (processes::has_joined() && processes::launched().index > 0) return;  // the first process says the same
  static std::mutex mutex;
  static std::set<std::string> said;
  std::unique_lock lock(mutex);
  if (!said.insert(text).second) return;
  lock.unlock();  // a console may wait for a lock of its own
  write_notice(fmt::format("octavo: {}\n", text));
}

}  // namespace octavo
