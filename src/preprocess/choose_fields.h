#pragma once

// Which of the records' fields feed which of a model's inputs and outputs.

#include "data/records/record_source.h"
#include "octavo/data_files.h"
#include "preprocess/preprocessing.h"

namespace octavo {

using Names = std::vector<std::string>;

/// For each output. The options come first, then what is `saved`, then the usual names.
std::vector<Names> choose_targets(const Model& model, const RecordSource& source, const DataOptions& options,
                                  const Preprocessing& saved);

/// For each input. Fields that are not named are taken from those that are no `targets`, although
/// with a `window` the past of a target may be an input.
std::vector<Names> choose_inputs(const Model& model, const RecordSource& source, const DataOptions& options,
                                 const Preprocessing& saved, const std::vector<Names>& targets,
                                 std::int64_t window);

/// Its key where the model has a dict of inputs, and otherwise its layer's name.
std::string input_label(const Model& model, std::size_t input);
/// The `input_dim` of the first embedding that an input reaches, or 0.
std::int64_t embedding_size(const Model& model, std::size_t input);
/// Ids are never scaled.
bool takes_ids(const Model& model, std::size_t input);
/// Those whose results depend on the input.
std::vector<Layer> layers_reached(const Model& model, std::size_t input);

}  // namespace octavo
