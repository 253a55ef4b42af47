#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace octavo::datasets {

/// The rows of a NumPy vector of lists of integers, as Python 2 or 3 pickled it with protocol 2 to 5. The
/// pickle is read as data: nothing in it is run, and whatever such an array does not need is refused.
std::vector<std::vector<std::int32_t>> decode_pickled_rows(std::string_view pickle);

}  // namespace octavo::datasets
