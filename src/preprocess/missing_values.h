#pragma once

// What takes the place of a table's empty and NA cells.

#include "data/records/record_source.h"
#include "octavo/data_files.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// Gives the numeric inputs of `learned` their `missing_values`, as the options ask or else as they are
/// `saved`. `training_records` reads the records that are not held out, and is called for a mean or a median.
void adapt_missing_values(const Model& model, const DataOptions& options, const Preprocessing& saved,
                          const std::function<Dataset(const Requests&)>& training_records,
                          Preprocessing& learned);

}  // namespace octavo
