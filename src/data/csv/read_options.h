#pragma once

#include "octavo/csv.h"

namespace octavo::csv {

struct ReadOptions : CsvOptions {
  ReadOptions(const CsvOptions& given = {}) : CsvOptions(given) {}

  /// It was given for other files, so it is no proof that the other mark separates thousands in these.
  bool decimal_is_inherited = false;
};

}  // namespace octavo::csv
