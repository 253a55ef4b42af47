#pragma once

// Tables in CSV and TSV files, which may be gzipped.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "octavo/file_datasets.h"

#pragma GCC visibility push(default)
namespace octavo {

/// What is left unset is found from the start of each file. A file that leaves it in doubt is refused.
struct CsvOptions {
  char delimiter = 0;
  char decimal = 0;  ///< '.' or ','
  /// The line that names the columns, from 1. With 0 there is none, and they are called "1", "2" and so on.
  std::optional<std::int64_t> header_line{};
  /// A name that iconv knows, such as "cp1252" or "utf-16". It is never guessed: by default it is UTF-8.
  std::string encoding{};
};

/// One tensor of each element: a scalar for one name, or a vector for several.
struct CsvColumns {
  OneOrMore<std::string> names;  ///< letter case and surrounding spaces do not matter
  DType dtype = float32;
  std::optional<double> default_value{};  ///< for an empty cell of numbers, which is otherwise refused
  /// One for each name. It stands for an empty cell of numbers, and for a mark such as NA or null.
  std::vector<double> missing_values{};
};

Dataset csv_dataset(const Files& files, const std::vector<CsvColumns>& columns,
                    const CsvOptions& options = {});

/// The columns of the first file, as int32, float32 or string according to its first rows.
std::vector<RecordField> csv_fields(const Files& files, const CsvOptions& options = {});

}  // namespace octavo
#pragma GCC visibility pop
