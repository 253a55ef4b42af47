#pragma once

#include "octavo/data_source.h"

namespace octavo::csv {

/// Counts the rows of tables that have `summary`'s fields, and describes their columns from every cell.
/// A row that cannot be read is named on stderr and counted as skipped.
void survey_tables(const std::vector<std::string>& paths, const SourceOptions& options, DataSummary& summary);

}  // namespace octavo::csv
