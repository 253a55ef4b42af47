#pragma once

// Options that hold one number or several.

#include "nn/structure.h"

namespace octavo {

inline Tensor vector_of(const std::vector<double>& numbers) {
  return {std::vector<float>(numbers.begin(), numbers.end()), {std::ssize(numbers)}};
}

/// Null for no numbers, and one by itself.
inline Config to_config(const OneOrMore<double>& numbers) {
  if (numbers.items.empty()) return {};
  return numbers.items.size() == 1 ? Config(numbers.items[0]) : to_config(numbers.items);
}

/// Also from an array.
inline void from_config(const Config& config, OneOrMore<double>& numbers) {
  const Config& value = is_constant_array(config) ? config["config"]["value"] : config;
  numbers.items.clear();
  if (value.is_number()) {
    numbers.items = {value.as_double()};
  } else if (!value.is_null()) {
    from_config(value, numbers.items);
  }
}

}  // namespace octavo
