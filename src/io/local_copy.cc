#include "io/local_copy.h"

#include <list>
#include <mutex>

#include "io/remote/resource.h"
#include "io/scratch_file.h"
#include "io/standard_input.h"
#include "io/storage.h"

namespace octavo {
namespace {

struct Download {
  explicit Download(const std::string& path) : source(remote::resource_at(path)), file(path) {
    source.read(0, none, [&](std::string_view bytes) {
      file.append(bytes);
      return true;
    });
  }

  bool is_current() const {
    if (source.version().empty()) return false;
    remote::Resource now = remote::resource_at(source.name());
    now.probe();
    return now.version() == source.version() && (now.size() == none || now.size() == source.size());
  }

  remote::Resource source;
  ScratchFile file;
};

std::shared_ptr<const Download> download(const std::string& path) {
  constexpr int most_idle = 2;  // inputs and targets, or training and validation
  static std::mutex mutex;
  static std::list<std::shared_ptr<const Download>> newest_first;
  const auto is_same = [&](const auto& kept) { return kept->source.name() == path; };

  std::shared_ptr<const Download> found;
  std::unique_lock lock(mutex);
  for (const auto& kept : newest_first) {
    if (!is_same(kept)) continue;
    if (kept.use_count() > 1) return kept;
    found = kept;
  }
  newest_first.remove_if(is_same);
  lock.unlock();
  if (!found || !found->is_current()) found = std::make_shared<const Download>(path);

  lock.lock();
  int idle = 1;  // as the new one soon will be
  newest_first.remove_if(
      [&](const auto& kept) { return is_same(kept) || (kept.use_count() == 1 && ++idle > most_idle); });
  newest_first.push_front(found);
  return found;
}

}  // namespace

LocalCopy::LocalCopy(const std::string& path) : path_(openable_path(path)) {
  if (!is_remote(path)) return;
  const std::shared_ptr<const Download> copy = download(path);
  path_ = copy->file.path();
  download_ = copy;
}

}  // namespace octavo
