#pragma once

// Writing rows into a table. `indices` is an int32 vector with one entry for each of `rows`, and a row whose
// index is out of range is dropped. All have gradients.

#include <functional>

#include "tensor/ops/along_axis.h"

namespace octavo {

using Combine = std::function<Tensor(const Tensor&, const Tensor&)>;

/// Any one of a repeated index's rows wins.
Tensor replace_rows(const Tensor& table, const Tensor& indices, const Tensor& rows);
Tensor add_rows(const Tensor& table, const Tensor& indices, const Tensor& rows);
/// `combine` must be associative and commutative.
Tensor combine_rows(const Tensor& table, const Tensor& indices, const Tensor& rows, const Combine& combine);

}  // namespace octavo
