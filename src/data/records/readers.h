#pragma once

// A RecordSource for each kind of file.

#include "data/records/record_source.h"

namespace octavo {

using Paths = std::vector<std::string>;

std::shared_ptr<RecordSource> table_source(const Paths& files, const csv::ReadOptions& options,
                                           const SourceUse& use);
std::shared_ptr<RecordSource> tfrecord_source(const Paths& files);
std::shared_ptr<RecordSource> fixed_length_source(const Paths& files, const SourceOptions& options);
std::shared_ptr<RecordSource> line_source(const Paths& files, const std::string& encoding);
/// `kind` is images or texts.
std::shared_ptr<RecordSource> folder_source(SourceKind kind, FolderFiles folder);

}  // namespace octavo
