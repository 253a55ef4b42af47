#include "io/storage.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "io/files.h"
#include "io/remote/cloud_storage.h"
#include "io/remote/remote_file.h"
#include "io/standard_input.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

class LocalFile final : public InputFile {
 public:
  explicit LocalFile(const std::string& path)
      : path_(path),
        size_(concerning(path, [&] { return readable_file_size(path); })),
        descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) refuse_read();
  }
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override { close(descriptor_); }

  std::int64_t size() override { return size_; }

  std::int64_t read_at(std::int64_t offset, std::span<char> to) override {
    std::int64_t done = 0;
    while (done < std::ssize(to)) {
      const std::int64_t got = pread(descriptor_, to.data() + done, to.size() - done, offset + done);
      if (got == 0) break;
      if (got < 0 && errno != EINTR) refuse_read();
      done += std::max<std::int64_t>(got, 0);
    }
    return done;
  }

 private:
  [[noreturn]] void refuse_read() const {
    refuse("{}: cannot be read: {}", path_, std::generic_category().message(errno));
  }

  std::string path_;
  std::int64_t size_;
  int descriptor_;
};

std::vector<std::string> local_matches(const std::string& pattern) {
  if (fs::exists(pattern) || pattern.find_first_of("*?[") == std::string::npos) {
    open_input(pattern);
    return {pattern};
  }
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::erase_if(paths, is_folder);
  return paths;
}

std::vector<std::string> local_entries_under(const std::string& folder) {
  std::vector<std::string> paths;
  try {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
      paths.push_back(entry.path().string() + (entry.is_directory() ? "/" : ""));
    }
  } catch (const fs::filesystem_error& error) {
    refuse("{}: cannot be listed: {}", folder, error.code().message());
  }
  return paths;
}

[[noreturn]] void refuse_to_list(const std::string& url) {
  refuse("{}: a web server cannot be listed; name each file, or use a gs:// path", url);
}

std::vector<std::string> matches_of(const std::string& pattern) {
  if (!is_remote(pattern)) return local_matches(pattern);
  if (remote::in_cloud_storage(pattern)) return remote::cloud_matches(pattern);
  if (pattern.find('*') < pattern.find('?')) refuse_to_list(pattern);  // a query may hold anything
  remote::resource_at(pattern).probe();
  return {pattern};
}

}  // namespace

bool is_remote(const std::string& path) {
  return path.starts_with("gs://") || path.starts_with("https://") || path.starts_with("http://");
}

std::unique_ptr<InputFile> open_input(const std::string& path) {
  if (is_remote(path)) return remote::open_remote(path);
  return std::make_unique<LocalFile>(openable_path(path));
}

std::string read_whole_file(const std::string& path) {
  if (is_remote(path)) return remote::read_whole_remote(path);
  const std::unique_ptr<InputFile> file = open_input(path);
  std::string bytes(file->size(), '\0');
  bytes.resize(file->read_at(0, bytes));
  return bytes;
}

std::string file_version(const std::string& path) {
  if (!is_remote(path)) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return "";
    return fmt::format("{} {}.{}", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  }
  try {
    remote::Resource resource = remote::resource_at(path);
    resource.probe();
    return fmt::format("{} {}", resource.size(), resource.version());
  } catch (const InvalidInput&) {
    return "";
  }
}

bool is_folder(const std::string& path) {
  if (is_remote(path)) return remote::in_cloud_storage(path) && remote::is_cloud_folder(path);
  std::error_code absent;
  return fs::is_directory(path, absent);
}

std::vector<std::string> entries_under(const std::string& folder) {
  if (is_remote(folder) && !remote::in_cloud_storage(folder)) refuse_to_list(folder);
  std::vector<std::string> paths =
      is_remote(folder) ? remote::cloud_entries_under(folder) : local_entries_under(folder);
  std::ranges::sort(paths);
  return paths;
}

bool is_hidden_under(const std::string& folder, const std::string& entry) {
  const fs::path inside = entry.substr(folder.size());
  return std::any_of(inside.begin(), inside.end(), [](const fs::path& name) {
    return name.string().starts_with('.') || name == "__MACOSX";
  });
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> paths = entries_under(folder);
  std::erase_if(
      paths, [&](const std::string& path) { return path.ends_with('/') || is_hidden_under(folder, path); });
  return paths;
}

std::vector<std::string> match_files(const std::vector<std::string>& patterns) {
  if (patterns.empty()) refuse("no files were named");
  std::vector<std::string> paths;
  for (const std::string& pattern : patterns) {
    std::vector<std::string> matches = matches_of(pattern);
    if (matches.empty()) refuse("{}: no file matches this pattern", pattern);
    std::ranges::sort(matches);
    paths.insert(paths.end(), matches.begin(), matches.end());
  }
  return paths;
}

}  // namespace octavo
