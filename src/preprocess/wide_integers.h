#pragma once

#include "preprocess/preprocessing.h"

namespace octavo {

/// Whether the input takes int64 ids, which travel as decimal strings because no tensor here is that wide.
inline bool holds_wide_integers(const Model& model, std::size_t input, const InputRecipe& recipe) {
  return recipe.kind == "strings" && model.inputs()[input].dtype() != DType::string;
}

/// A table's cell in that one of the recipe's columns, as plain digits. Anything else is a BadRecord.
std::string wide_integer(std::string_view cell, const InputRecipe& recipe, std::size_t column);

}  // namespace octavo
