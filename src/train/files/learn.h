#pragma once

#include "data/records/record_source.h"
#include "octavo/data_files.h"
#include "octavo/text.h"
#include "train/files/preprocessing.h"

namespace octavo {

/// Settles how the records feed the model. What the model was saved with is kept, since its weights depend
/// on it; a vocabulary or class names that it lacks take a pass over the records.
Preprocessing learn_preprocessing(const Model& model, const RecordSource& source, const DataOptions& options);

/// It has the recipe's vocabulary, unless that is empty.
TextVectorization vectorizer_for(const InputRecipe& recipe, std::int64_t max_tokens = none);

/// A field's text, which in a folder has yet to be read. It must be UTF-8.
Tensor text_of(const Tensor& field, bool is_path);

/// The loss of one output, as Keras's class name, or "" if the model is not compiled.
std::string loss_name(const Model& model, std::size_t output);

}  // namespace octavo
