#pragma once

#include <filesystem>
#include <string>

namespace octavo {

/// A variable's value, or nothing if it is not set.
std::string environment(const char* name);

/// Where compiled steps and downloads are kept between runs. Empty if they are not to be kept.
std::filesystem::path cache_folder();
/// Makes a cache's folder, if it can. It will hold machine code, so nobody else may write to it.
void create_cache_folder(const std::filesystem::path& folder);

}  // namespace octavo
