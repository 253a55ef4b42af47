#pragma once

#include "data/records/record_source.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// A StringLookup matches exactly, as in Keras. This says where a table's first rows have a value that it
/// takes for an unknown one, although it knows another spelling.
void note_misspelt_categories(const Model& model, const RecordSource& table,
                              const Preprocessing& preprocessing);

}  // namespace octavo
