#include "base/environment.h"

#include <cstdlib>

namespace octavo {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path cache_folder() {
  const fs::path chosen = environment("OCTAVO_CACHE_DIR"), caches = environment("XDG_CACHE_HOME"),
                 home = environment("HOME");
  if (!chosen.empty()) return chosen == "off" ? "" : chosen;
  if (caches.is_absolute()) return caches / "octavo";
  return home.empty() ? "" : home / ".cache/octavo";
}

void create_cache_folder(const fs::path& folder) {
  std::error_code error;  // whoever writes there reports it
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
}

}  // namespace octavo
