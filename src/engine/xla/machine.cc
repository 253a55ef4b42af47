#include "engine/xla/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "base/environment.h"
#include "base/fail.h"
#include "base/installation.h"

namespace octavo::xla {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// False too where it may not be looked at.
bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// A folder's entries, highest version first.
Paths entries_of(const fs::path& folder) {
  std::error_code ignored;
  Paths entries(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(
      entries, [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) > 0; });
  return entries;
}

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

Paths path_list(const char* variable) {
  Paths paths;
  std::istringstream list(environment(variable));
  for (std::string item; std::getline(list, item, ':');) {
    if (!item.empty()) paths.emplace_back(item);
  }
  return paths;
}

void append(Paths& paths, const Paths& more) {
  for (const fs::path& path : more) {
    if (std::ranges::find(paths, path) == paths.end()) paths.push_back(path);
  }
}

/// The active environment first, then every Python on the PATH, then the user's and the system's.
Paths python_prefixes() {
  Paths prefixes = path_list("VIRTUAL_ENV");
  append(prefixes, path_list("CONDA_PREFIX"));
  for (const fs::path& folder : path_list("PATH")) {
    if (!folder.is_absolute()) continue;
    const fs::path parent = (folder / "..").lexically_normal();
    append(prefixes, folder.filename() == "shims" ? entries_of(parent / "versions") : Paths{parent});
  }
  for (const fs::path& home : path_list("HOME")) append(prefixes, {home / ".local"});
  append(prefixes, {"/usr/local/", "/usr/"});
  return prefixes;
}

/// The generation of the TPU chip that a PCI device is, if it is one.
std::optional<std::string> tpu_generation(const fs::path& device) {
  static const std::map<std::string, std::string> generations{
      {"0x0027", "v3"},  {"0x0056", "(unnamed)"}, {"0x005e", "v4"}, {"0x0062", "v5p"}, {"0x0063", "v5e"},
      {"0x006f", "v6e"}, {"0x0076", "7x"},        {"0x0083", "8i"}, {"0x007c", "8t"}};
  if (first_word(device / "vendor") != "0x1ae0") return std::nullopt;
  const auto found = generations.find(first_word(device / "device"));
  if (found == generations.end()) return std::nullopt;
  return found->second == "v3" && first_word(device / "subsystem_device") == "0x004e" ? "v2" : found->second;
}

std::optional<std::string> find_tpu_chips(const fs::path& root) {
  std::vector<std::string> chips;
  for (const fs::path& device : entries_of(root / "sys/bus/pci/devices")) {
    if (const auto generation = tpu_generation(device)) chips.push_back(*generation);
  }
  if (chips.empty()) return std::nullopt;
  return fmt::format("{} TPU {} chip{}", chips.size(), chips[0], chips.size() == 1 ? "" : "s");
}

/// Under WSL every maker's GPU is /dev/dxg, so there NVIDIA's driver library must be present too.
bool has_nvidia_gpu(const fs::path& root) {
  return is_there(root / "dev/nvidia0") || is_there(root / "dev/nvidiactl") ||
         (is_there(root / "dev/dxg") && is_there(root / "usr/lib/wsl/lib/libcuda.so.1"));
}

/// The major version of NVIDIA's driver, or 0 if it does not say.
int nvidia_driver_version(const fs::path& root) {
  return std::atoi(first_word(root / "sys/module/nvidia/version").c_str());
}

/// Where a platform's plugin lies within a package folder, best first.
Paths plugin_names(Platform platform, const fs::path& root) {
  if (platform == Platform::cpu) return {"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"};
  if (platform == Platform::tpu) return {"libtpu/libtpu.so", "libtpu.so"};
  constexpr int first_cuda13_driver = 580;
  Paths names{"jax_plugins/xla_cuda13/xla_cuda_plugin.so", "jax_plugins/xla_cuda12/xla_cuda_plugin.so"};
  const int driver = nvidia_driver_version(root);
  if (driver > 0 && driver < first_cuda13_driver) std::ranges::reverse(names);
  return names;
}

}  // namespace

std::string describe_processor() {
  std::ifstream processors("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(processors, line) && !line.empty();) {
    for (const char* field : {"model", "flags", "Features", "CPU part"}) {
      if (line.starts_with(field)) description += line;
    }
  }
  return description;
}

Paths python_package_folders(const fs::path& prefix) {
  Paths folders;
  for (const fs::path& python : entries_of(prefix / "lib")) {
    if (!python.filename().string().starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"}) {
      if (is_there(python / packages)) folders.push_back(python / packages);
    }
  }
  return folders;
}

Machine Machine::local() {
  const fs::path& installation = installation_folder();
  Paths folders = path_list("OCTAVO_PLUGIN_PATH");
  append(folders, {installation / "lib/octavo/plugins"});
  // The wheel's extras are its neighbours.
  if (installation.parent_path().string().ends_with("-packages"))
    append(folders, {installation.parent_path()});
  append(folders, path_list("PYTHONPATH"));
  for (const fs::path& prefix : python_prefixes()) append(folders, python_package_folders(prefix));
  append(folders, {"/usr/local/lib", "/usr/lib", "/lib"});
  return {"/", folders, environment("TPU_LIBRARY_PATH")};
}

std::optional<std::string> Machine::find_hardware(Platform platform) const {
  if (platform == Platform::cpu) return "the host";
  if (platform == Platform::tpu) return find_tpu_chips(root);
  return has_nvidia_gpu(root) ? std::optional<std::string>("an NVIDIA GPU") : std::nullopt;
}

int Machine::count_gpus() const {
  return static_cast<int>(std::ranges::count_if(entries_of(root / "dev"), [](const fs::path& device) {
    const std::string name = device.filename().string();
    return name.substr(0, name.find_last_not_of("0123456789") + 1) == "nvidia";
  }));
}

std::optional<fs::path> Machine::find_plugin(Platform platform) const {
  if (platform == Platform::tpu && !tpu_library.empty()) {
    if (!is_there(tpu_library) || fs::is_directory(tpu_library)) {
      refuse("TPU_LIBRARY_PATH is {}, which is not a file; point it at libtpu.so, or unset it",
             tpu_library.string());
    }
    return tpu_library;
  }
  const Paths names = plugin_names(platform, root);
  for (const fs::path& folder : folders) {
    for (const fs::path& name : names) {
      if (is_there(folder / name)) return folder / name;
    }
  }
  return std::nullopt;
}

}  // namespace octavo::xla
