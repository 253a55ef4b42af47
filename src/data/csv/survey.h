#pragma once

#include "octavo/data_source.h"

namespace octavo::csv {

/// Counts the rows of tables that have `summary`'s fields, and describes their columns from every cell.
void survey_tables(const std::vector<std::string>& paths, const SourceOptions& options, DataSummary& summary);

}  // namespace octavo::csv
