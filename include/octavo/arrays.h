#pragma once

// Array files: NumPy's .npy and .npz, and IDX, the format of MNIST.

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "octavo/tensor.h"

#pragma GCC visibility push(default)
namespace octavo {

/// The array in an .npy or IDX file, gzipped or not. The content tells the format; the name does not.
/// Floats become float32, signed and 16-bit integers int32, and uint64 uint32; bool and uint8 stay. A value
/// that does not fit is refused. Nothing is ever unpickled.
Tensor load_array(const std::filesystem::path& path);
/// One array of an .npz file.
Tensor load_array(const std::filesystem::path& path, const std::string& name);
/// What an .npz file holds.
std::vector<std::string> array_names(const std::filesystem::path& path);

using NamedArrays = std::vector<std::pair<std::string, Tensor>>;

/// Writes the format that the extension names: .npz, .npy (one array) or .csv (a header, then a line for
/// each row, with the arrays side by side). The file is written beside its target and renamed.
void save_arrays(const std::filesystem::path& path, const NamedArrays& arrays);
/// Where the format has names, the array's is "y".
void save_array(const std::filesystem::path& path, const Tensor& array);

}  // namespace octavo
#pragma GCC visibility pop
