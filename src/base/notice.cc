#include "base/notice.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "base/processes.h"

namespace octavo {

void notice(const std::string& text) {
  if (processes::has_joined() && processes::launched().index > 0) return;  // the first process says the same
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::lock_guard lock(mutex);
  if (said.insert(text).second) fmt::print(stderr, "octavo: {}\n", text);
}

}  // namespace octavo
