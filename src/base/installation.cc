#include "base/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace octavo {
namespace {

std::filesystem::path own_file() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  std::error_code ignored;
  return std::filesystem::canonical(*object->l_name == '\0' ? "/proc/self/exe" : object->l_name, ignored);
}

/// The loader may know the library by a relative path, which holds only until the program changes its folder.
[[gnu::constructor]] void find_installation_at_once() { installation_folder(); }

}  // namespace

const std::filesystem::path& installation_folder() {
  static const auto& folder = *new std::filesystem::path(own_file().parent_path().parent_path());
  return folder;
}

}  // namespace octavo
