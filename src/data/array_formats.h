#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>

#include "octavo/arrays.h"

namespace octavo {

enum class ArrayFormat : std::uint8_t { npy, npz, idx };

/// Told by the content. Any other file is refused.
ArrayFormat array_format(const std::filesystem::path& path);

/// `load_array`, with 64-bit integers as float32. `name` is for an .npz file.
Tensor load_array_as_floats(const std::filesystem::path& path, const std::string& name);

/// Refuses a path to which `save_arrays` could not write this many arrays.
void require_array_target(const std::filesystem::path& path, std::size_t arrays);

/// Whether that format has room for one array only.
bool holds_one_array(const std::filesystem::path& path);
/// Whether it is a table.
bool holds_columns(const std::filesystem::path& path);

/// The arrays must be on the host.
void write_csv(std::ostream& stream, const NamedArrays& arrays);

}  // namespace octavo
