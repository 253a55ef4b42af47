#include "base/modules.h"

#include <dlfcn.h>

#include "base/fail.h"
#include "base/installation.h"

namespace octavo {

const void* load_module(std::string_view name) {
  const std::filesystem::path file = installation_folder() / fmt::format("lib/octavo/{}.so", name);
  // The plugins of some MPIs look for its functions among the global symbols.
  void* const module = dlopen(file.c_str(), RTLD_NOW | (name == "mpi" ? RTLD_GLOBAL : RTLD_LOCAL));
  void* const entry = module == nullptr ? nullptr : dlsym(module, "octavo_module");
  if (entry == nullptr) {
    fail(
        "cannot load Octavo's {} module: {}; keep the folder lib/octavo with Octavo, or install Octavo again",
        name, dlerror());
  }
  return reinterpret_cast<decltype(&octavo_module)>(entry)();
}

}  // namespace octavo
