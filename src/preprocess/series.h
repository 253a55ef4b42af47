#pragma once

// Records as the steps of a time series, which is cut into windows.

#include "data/random_access/random_access.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// Takes the window and the horizon from the options, or else from what is saved for records of this kind.
void adapt_windows(const DataOptions& options, const Preprocessing& saved, Preprocessing& learned);

/// The shape of one step, for an input whose rows are windows of so many.
Shape step_shape(const Shape& row, std::int64_t window);

/// A copy of every window of an input's steps.
Tensor copied_windows(const Model& model, std::size_t input, const Tensor& steps, std::int64_t window);

/// Reads `steps`, which have a tensor for each input and target, and holds each once. The result counts
/// records, and a selection of them gives the windows that lie wholly within it, each with the origin of its
/// last step. No window spans two files or a record that is skipped, and none has a missing label.
detail::RandomAccess windows_over(const Dataset& steps, const Model& model,
                                  const Preprocessing& preprocessing, bool skips_bad_records);

}  // namespace octavo
