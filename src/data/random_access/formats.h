#pragma once

// The kinds of file that can be indexed. Each gives the elements that its dataset gives, and is defined with
// it.

#include "data/csv/read_options.h"
#include "data/random_access/record_format.h"
#include "octavo/tfrecord.h"

namespace octavo::detail {

std::unique_ptr<RecordFormat> csv_format(const std::vector<CsvColumns>& columns,
                                         const csv::ReadOptions& options);
std::unique_ptr<RecordFormat> example_format(const std::vector<Feature>& features);
std::unique_ptr<RecordFormat> fixed_length_format(std::int64_t record_bytes,
                                                  const FixedLengthOptions& options);
std::unique_ptr<RecordFormat> text_line_format(const std::string& encoding = {});

}  // namespace octavo::detail
