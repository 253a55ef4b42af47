#pragma once

// Options that Keras takes as one number or as several. They are kept as a Config, so that they are written
// back as they were read; a Shape would not do, as it writes -1 as null.

#include <vector>

#include "octavo/config.h"

namespace octavo {

template <class Number>
Config one_or_list(const std::vector<Number>& numbers) {
  return numbers.size() == 1 ? Config(numbers[0]) : Config(Config::List(numbers.begin(), numbers.end()));
}

/// From a number, a list or a tuple. Null gives none.
std::vector<std::int64_t> integers_in(const Config& option);
std::vector<double> reals_in(const Config& option);
/// The same, with negative axes resolved. Refuses one that is out of range or repeated.
Axes axes_in(const Config& option, std::int64_t rank);

}  // namespace octavo
