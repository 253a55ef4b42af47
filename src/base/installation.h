#pragma once

#include <filesystem>

namespace octavo {

/// The folder above the shared library that holds this code, or else above the program. It has `bin/` and
/// `lib/`, in a build tree too.
const std::filesystem::path& installation_folder();

}  // namespace octavo
