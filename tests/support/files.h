#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace octavo::testing {

/// A file in tests/fixtures.
std::filesystem::path fixture(const std::string& name);
/// The models that have Keras's answers beside them, such as "models/pooling", without an extension.
std::vector<std::string> answered_models();
std::string contents(const std::filesystem::path& path);

/// An empty folder, removed at the end of its life.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  /// Makes or replaces a file, and returns its path.
  std::filesystem::path put(const std::string& name, const std::string& bytes) const;
  /// Sorted, hidden ones included.
  std::vector<std::string> names() const;

 private:
  std::filesystem::path path_;
};

}  // namespace octavo::testing
