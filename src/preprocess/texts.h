#pragma once

// Reading a text in one way, both to learn its words and to turn it into a row.

#include "octavo/text.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// It has the recipe's vocabulary, unless that is empty.
TextVectorization vectorizer_for(const InputRecipe& recipe, std::int64_t max_tokens = none);

/// A field's text, which must be UTF-8.
Tensor text_of(const Tensor& field);
/// The contents of the file that a folder's record names, as UTF-8 if an `encoding` is given.
Tensor read_text_file(const Tensor& path, const std::string& encoding);

}  // namespace octavo
