#pragma once

#include <limits>

#include "octavo/dataset.h"

namespace octavo {

/// One pass of single rows, as an array for each of their tensors. There are no arrays if there are no rows,
/// or if they would take more than `most_bytes`. `chunk_rows` are joined at a time.
Tensors gather_rows(const Dataset& rows, std::int64_t most_bytes = std::numeric_limits<std::int64_t>::max(),
                    std::int64_t chunk_rows = 1024);
/// The same from batches of rows.
Tensors join_batches(const Dataset& batches,
                     std::int64_t most_bytes = std::numeric_limits<std::int64_t>::max());

}  // namespace octavo
