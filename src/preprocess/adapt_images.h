#pragma once

// Settling the size of images, and how those that are targets are read.

#include "data/records/record_source.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// The height, width and channels of the images that fill such rows. `given_size` may be empty.
Shape image_shape_for(const Shape& row, const Shape& given_size);

struct ImageQuestion {
  std::size_t output = 0;
  std::string field;
  Dataset records;                  // the field alone, in the rows that may be learned from
  std::vector<InputRecipe> inputs;  // the model's, already settled
  const TargetRecipe* saved = nullptr;
};

/// For an output whose field holds images: whether they are masks, their size and their scale.
TargetRecipe adapt_image_target(const Model& model, const RecordSource& source, const ImageQuestion& question,
                                const DataOptions& options);

}  // namespace octavo
