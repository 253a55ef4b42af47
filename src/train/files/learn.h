#pragma once

#include "data/records/record_source.h"
#include "octavo/data_files.h"
#include "train/files/preprocessing.h"

namespace octavo {

/// Settles how the records feed the model. What the model was saved with is kept, since its weights depend
/// on it; a vocabulary or class names that it lacks take a pass over the records.
Preprocessing learn_preprocessing(const Model& model, const RecordSource& source, const DataOptions& options);

}  // namespace octavo
