#pragma once

// Raw values in memory, through the preprocessing that a model has saved. `predict`, `evaluate` and `fit`
// take a tensor of texts, or of encoded images, as it is.

#include <string>
#include <vector>

#include "octavo/arrays.h"
#include "octavo/model.h"

#pragma GCC visibility push(default)
namespace octavo {

/// The columns that an input was trained on, or else the input's own name.
std::vector<std::string> input_columns(const Model& model, std::size_t input);

/// One input from its columns, which have a value for each row. Numbers are scaled, and NaN is filled, as in
/// training. Other columns are ignored.
Tensor input_from_columns(const Model& model, std::size_t input, const NamedArrays& columns);
/// The same for all the inputs.
Data data_from_columns(const Model& model, const NamedArrays& columns);

}  // namespace octavo
#pragma GCC visibility pop
