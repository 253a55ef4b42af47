#pragma once

// Fields that hold images, or name their files.

#include "data/records/record_source.h"
#include "preprocess/input_step.h"

namespace octavo {

/// Going by the first records.
bool holds_images(const RecordSource& source, const std::string& field);

/// Whether an input with such rows is to read the fields as an image.
bool gives_images(const RecordSource& source, const std::vector<std::string>& fields, const Shape& row);
/// The same for an output, which may have any number of channels.
bool gives_image_targets(const RecordSource& source, const std::vector<std::string>& fields,
                         const Shape& row);

/// `step`, given the contents of the file where the source's fields only name files. Its refusals name them.
FieldStep on_contents(FieldStep step, const RecordSource& source, const SourceOptions& options);

}  // namespace octavo
