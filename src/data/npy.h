#pragma once

#include <string>
#include <string_view>

#include "data/stored_array.h"

namespace octavo {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// The header's text, unparsed.
std::string read_npy_dictionary(ByteReader& reader);
StoredArray read_npy_header(ByteReader& reader);
/// What precedes a tensor's memory in an .npy file. NumPy has no bfloat16.
std::string npy_header(DType dtype, const Shape& shape);
/// The same, with NumPy's name for the type, such as "<U8".
std::string npy_header(const std::string& descr, const Shape& shape);

}  // namespace octavo
