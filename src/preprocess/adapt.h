#pragma once

#include "data/records/record_source.h"
#include "octavo/data_files.h"
#include "preprocess/preprocessing.h"

namespace octavo {

struct Learned {
  Preprocessing preprocessing;
  /// How many records a vocabulary, a length or a mean was taken from: `none` for all, and 0 if none was.
  std::int64_t records_studied = 0;
};

/// Settles how the records feed the model. What the model was saved with is kept, since its weights depend
/// on it; a vocabulary or class names that it lacks take a pass over the records that are not held out.
Learned adapt_preprocessing(const Model& model, const RecordSource& source, const DataOptions& options);

}  // namespace octavo
