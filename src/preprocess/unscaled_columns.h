#pragma once

#include "data/records/record_source.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// Says which of a table's columns reach the model's weights with values so large or small that it will
/// hardly learn, and which targets are so large.
void note_unscaled_columns(const Model& model, const RecordSource& table, const Preprocessing& preprocessing);

}  // namespace octavo
