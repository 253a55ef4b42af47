#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
/// The first few, and how many more there are.
std::string join_first(const std::vector<std::string>& items);
std::string lowercase(std::string_view text);
/// Keras's rule for default names: "MaxPooling2D" becomes "max_pooling2d".
std::string snake_case(std::string_view class_name);
/// "1,234,567".
std::string with_commas(std::int64_t number);
/// "4.71 MB", in Keras's units of 1,024.
std::string readable_bytes(std::int64_t bytes);

}  // namespace octavo
