#pragma once

// From a record's field to one row of a model's input.

#include <functional>

#include "preprocess/preprocessing.h"

namespace octavo {

using FieldStep = std::function<Tensor(const Tensor&)>;

/// The step takes the recipe's fields as one tensor on the host: numbers for a numeric recipe, and otherwise
/// strings, which are the texts or the encoded image themselves. Any number of threads may call it at once.
/// A value that makes no row is a BadRecord.
FieldStep input_step(const InputRecipe& recipe);

/// The same values as a row of that shape, whose open sizes follow from them.
Tensor in_shape(const Tensor& values, Shape shape);

}  // namespace octavo
