#pragma once

// Folders of images whose targets are images too, and not classes.

#include "data/records/record_source.h"
#include "preprocess/preprocessing.h"

namespace octavo {

/// Null unless `path` is such a folder. The targets are the images themselves, or have their names in the
/// folder `options.targets`, or in the subfolder that the label names. A record is the paths of its files.
std::shared_ptr<const RecordSource> open_image_folders(const Model& model, const std::string& path,
                                                       const DataOptions& options,
                                                       const Preprocessing& saved);

}  // namespace octavo
